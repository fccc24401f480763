//! Lists in the rule file are parsed once, and shared by every policy that they apply to.
//!
//! There is a policy for each agent in each room, and one compiled pattern can take a megabyte.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::Policy;

impl Policy {
    /// Takes the list at the dotted `key` from the policy of the scope that sets it.
    pub(crate) fn inherit_list(&mut self, key: &str, scope: &Self) {
        macro_rules! lists {
            ($($first:ident $(.$rest:ident)*,)*) => {
                match key {
                    $(concat!(stringify!($first) $(, ".", stringify!($rest))*) => {
                        self.$first$(.$rest)*.inherit(&scope.$first$(.$rest)*)
                    })*
                    _ => unreachable!("`{key}` is a list in built-in.toml, so name it here"),
                }
            };
        }
        lists! {
            destination.allow, destination.deny, egress.allow, egress.deny, egress.tunnel,
            internal.tokens, turn.order, turn.emergency, spawn_chain.privilege_escalation.words,
            pii.allow, pii.custom.patterns, pii.secret.env, pii.secret.files,
            tools.allow, tools.deny, tools.ask,
            tools.categories.file_system, tools.categories.network, tools.categories.system,
            tools.categories.code_execution, tools.categories.database,
        }
    }
}

/// A list that replaces those of wider scopes.
#[derive(Clone, Debug)]
pub struct Shared<T>(Arc<T>);

impl<T> Shared<T> {
    fn inherit(&mut self, scope: &Self) {
        self.0 = scope.0.clone();
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> From<T> for Shared<T> {
    fn from(list: T) -> Self {
        Self(Arc::new(list))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(Self::from)
    }
}

/// A list that adds to those of wider scopes, so that no scope can lift another's ban.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Vec<T>")]
pub struct DenyList<T>(Vec<Arc<[T]>>);

impl<T> DenyList<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|part| part.iter())
    }

    fn inherit(&mut self, scope: &Self) {
        self.0.extend_from_slice(&scope.0);
    }
}

impl<T> From<Vec<T>> for DenyList<T> {
    fn from(list: Vec<T>) -> Self {
        Self(Vec::from_iter((!list.is_empty()).then(|| list.into())))
    }
}
