//! Lists that keep only their newest items, so that a record cannot grow without bound.

pub(crate) fn push_capped<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}

/// The same, unless `set` has it already.
pub(crate) fn include<T: PartialEq>(set: &mut Vec<T>, member: T, most: usize) {
    if !set.contains(&member) {
        push_capped(set, member, most);
    }
}
