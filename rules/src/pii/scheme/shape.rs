//! Which characters an id has in which place, and where it may be parted.

use serde::Deserialize;

/// The letters and digits of a value, in upper case, and where separators part them.
#[derive(Clone, Copy, Default)]
pub(in crate::pii) struct Written {
    chars: [u8; LONGEST],
    len: usize,
    /// A bit for each character that follows a separator.
    gaps: u32,
}

impl Written {
    /// This value with one more group, unless no id is that long.
    pub(in crate::pii) fn with_group(mut self, group: &[u8]) -> Option<Self> {
        let room = self.chars.get_mut(self.len..self.len + group.len())?;
        room.copy_from_slice(group);
        room.make_ascii_uppercase();
        self.gaps |= u32::from(self.len > 0) << self.len;
        self.len += group.len();
        Some(self)
    }

    pub(in crate::pii) fn chars(&self) -> &[u8] {
        &self.chars[..self.len]
    }

    pub(in crate::pii) fn is_grouped(&self) -> bool {
        self.gaps != 0
    }
}

/// A picture such as `yymmdd [1-8]######`. The data file explains them.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub(super) struct Shape {
    /// For each place, a bit for each digit and letter that may stand there.
    places: Vec<u64>,
    gaps: u32,
    required_gaps: u32,
    month: Option<usize>,
    day: Option<usize>,
}

impl Shape {
    pub(super) fn fits(&self, value: &Written) -> bool {
        let chars = value.chars();
        let is_up_to =
            |highest: &[u8], at: usize| (&b"01"[..]..=highest).contains(&&chars[at..at + 2]);
        chars.len() == self.places.len()
            && self.required_gaps & !value.gaps == 0
            && chars.iter().zip(&self.places).all(|(&c, place)| place & bit(c) != 0)
            && self.month.is_none_or(|at| is_up_to(b"12", at))
            && self.day.is_none_or(|at| is_up_to(b"31", at))
    }

    pub(super) fn has_groups_of(&self, value: &Written) -> bool {
        value.gaps & !self.gaps == 0
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn has_month(&self) -> bool {
        self.month.is_some()
    }
}

impl From<String> for Shape {
    fn from(picture: String) -> Self {
        let mut shape = Self::default();
        let mut signs = picture.bytes();
        while let Some(sign) = signs.next() {
            let at = shape.places.len();
            match sign {
                b'm' => shape.month = shape.month.or(Some(at)),
                b'd' => shape.day = shape.day.or(Some(at)),
                b'-' => shape.required_gaps |= 1 << at,
                _ => {}
            }
            match sign {
                b' ' | b'-' => shape.gaps |= 1 << at,
                b'#' | b'y' | b'm' | b'd' => shape.places.push(set(b"0-9")),
                b'@' => shape.places.push(set(b"A-Z")),
                b'?' => shape.places.push(set(b"0-9A-Z")),
                b'[' => {
                    let members: Vec<_> = signs.by_ref().take_while(|&c| c != b']').collect();
                    shape.places.push(set(&members));
                }
                _ => shape.places.push(bit(sign)),
            }
        }
        shape
    }
}

fn set(members: &[u8]) -> u64 {
    match members {
        [] => 0,
        [low, b'-', high, rest @ ..] => (*low..=*high).fold(set(rest), |set, c| set | bit(c)),
        [c, rest @ ..] => bit(*c) | set(rest),
    }
}

fn bit(c: u8) -> u64 {
    char::from(c).to_digit(36).map_or(0, |value| 1 << value)
}

/// The most letters and digits in any id.
pub(super) const LONGEST: usize = 18;
