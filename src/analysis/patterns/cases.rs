//! A value as one of a few [`Form`]s, where all lanes of a warp have the same one.
//!
//! That is what a choice which the lanes share leaves behind: a `selp` or a branch between two addresses, an offset that
//! a loop flips bits of, or a swizzle by the unknown low bits of a counter. Each case is as exact as a single form, so
//! nothing has to be linear. Which cases of two values go together is not kept, which can only widen a cost.

use smallvec::{SmallVec, smallvec};

use super::form::Form;

/// Enough for a swizzle by six unknown bits.
pub(super) const MOST_CASES: usize = 64;

/// At least one form, and no two that differ only in their shared parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cases(SmallVec<[Form; 1]>);

impl Cases {
    /// In the order of `forms`. `None` if there are none, or too many.
    pub fn of(forms: impl IntoIterator<Item = Form>) -> Option<Self> {
        let mut cases = SmallVec::<[Form; 1]>::new();
        for form in forms {
            match cases.iter_mut().find_map(|case| Some((case.join(form)?, case))) {
                Some((joined, case)) => *case = joined,
                None => cases.push(form),
            }
        }
        (1..=MOST_CASES).contains(&cases.len()).then_some(Self(cases))
    }

    pub fn forms(&self) -> &[Form] {
        &self.0
    }

    /// The form, if there is just one.
    pub fn only(&self) -> Option<Form> {
        if let [form] = *self.forms() { Some(form) } else { None }
    }

    /// What holds of a value that is either.
    pub fn join(&self, other: &Self) -> Option<Self> {
        Self::of(self.0.iter().chain(&other.0).copied())
    }
}

impl From<Form> for Cases {
    fn from(form: Form) -> Self {
        Self(smallvec![form])
    }
}
