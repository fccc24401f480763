//! Each country's id numbers, as `data/national-ids.toml` describes them.

pub(super) mod checksum;
mod shape;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use checksum::{Algorithm, Sum};
use serde::Deserialize;
pub(super) use shape::Written;
use shape::{LONGEST, Shape};

/// One kind of id of one country.
#[derive(Deserialize)]
pub(super) struct Scheme {
    #[serde(default)]
    pub(super) country: Vec<String>,
    pub(super) words: Vec<String>,
    #[serde(rename = "form")]
    forms: Vec<Form>,
}

/// Shapes that are checked in the same way.
#[derive(Deserialize)]
struct Form {
    shapes: Vec<Shape>,
    check: Option<Algorithm>,
    #[serde(default)]
    sums: Vec<Sum>,
    #[serde(default)]
    letters: BTreeMap<char, u32>,
}

/// How well a value fits a scheme.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// It passes the check, but its groups are not the usual ones.
    Regrouped,
    /// It has the right number of digits, and nothing more can be checked.
    Length,
    /// It passes a check, or holds a date, as some other numbers do by chance.
    Checked,
    /// It also has the id's letters, or its groups.
    Typical,
}

pub(super) static SCHEMES: LazyLock<Vec<Scheme>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        id: Vec<Scheme>,
    }
    let file: File = toml::from_str(include_str!("../../../data/national-ids.toml"))
        .expect("the file is tested");
    file.id
});

/// Whether any country's id is written so. Every long number is asked, so only the shapes of its
/// length are tried.
pub(super) fn fits_any(value: &Written) -> bool {
    static BY_LENGTH: LazyLock<[Vec<(&Shape, &Form)>; LONGEST + 1]> = LazyLock::new(|| {
        let forms = || SCHEMES.iter().flat_map(|scheme| &scheme.forms);
        let shapes = || forms().flat_map(|form| form.shapes.iter().map(move |it| (it, form)));
        std::array::from_fn(|len| shapes().filter(|(shape, _)| shape.len() == len).collect())
    });
    let mut shapes = BY_LENGTH[value.chars().len()].iter();
    shapes.any(|(shape, form)| shape.fits(value) && form.fit(value).is_some())
}

impl Scheme {
    pub(super) fn fit(&self, value: &Written) -> Option<Fit> {
        self.forms.iter().filter_map(|form| form.fit(value)).max()
    }

    /// The most letters and digits that it has.
    pub(super) fn longest(&self) -> usize {
        self.forms.iter().flat_map(|form| &form.shapes).map(Shape::len).max().unwrap_or(0)
    }
}

impl Form {
    fn fit(&self, value: &Written) -> Option<Fit> {
        let chars = value.chars();
        let shapes =
            self.shapes.iter().filter(|shape| shape.len() == chars.len() && shape.fits(value));
        let shape = shapes.max_by_key(|shape| shape.has_groups_of(value))?;
        if self.check.as_ref().is_some_and(|check| !check.passes(chars))
            || !self.sums.iter().all(|sum| sum.passes(chars, &self.letters))
        {
            return None;
        }
        let is_checked = self.check.is_some() || !self.sums.is_empty() || shape.has_month();
        if !shape.has_groups_of(value) {
            return is_checked.then_some(Fit::Regrouped);
        }
        let has_letters = chars.iter().any(u8::is_ascii_alphabetic);
        // Unchecked groups are telling only if there are too many digits for a phone or a price.
        let has_telling_groups = value.is_grouped() && (is_checked || chars.len() > 12);
        Some(match is_checked {
            _ if has_letters || has_telling_groups => Fit::Typical,
            true => Fit::Checked,
            false => Fit::Length,
        })
    }
}
