//! Turns the words of a spelling into the fields of a struct, and back, from one declaration.
//!
//! Each field takes its words from wherever they stand, so the order of modifiers does not matter. Fields are written
//! in the order of their declaration.

use crate::isa::spelling::Spelling;

/// A type that modifiers spell. What `key` is depends on the type.
pub(in crate::isa) trait Field: Copy {
    /// What constructors give a field that they are not told of.
    const DEFAULT: Self;

    /// Removes its words from `rest`; `None` if they are not there.
    fn take(rest: &mut Spelling<'_>, key: &str) -> Option<Self>;

    fn put(self, key: &str, text: &mut String);
}

impl Spelling<'_> {
    /// Removes the words of `pattern`, such as `mul` or `.xor.popc`, if all are there.
    pub(super) fn take(&mut self, pattern: &str) -> bool {
        // Most patterns fail here, before they are split.
        if !self.words.iter().any(|word| pattern.starts_with(word)) {
            return pattern.is_empty();
        }
        let wanted = Spelling::new(pattern).words;
        let is_there = wanted.iter().all(|word| word.is_empty() || self.has(word));
        self.words.retain(|word| !is_there || !wanted.contains(word));
        is_there
    }

    /// Removes the first word that `parse` accepts.
    pub(super) fn take_first<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.words.iter().enumerate().find_map(|(at, word)| Some((at, parse(word)?)))?;
        self.words.remove(index);
        Some(value)
    }
}

/// A flag. The key is its word, or `yes|no` if both states have one.
impl Field for bool {
    const DEFAULT: Self = false;

    fn take(rest: &mut Spelling<'_>, key: &str) -> Option<Self> {
        let (yes, no) = key.split_once(['|']).unwrap_or((key, ""));
        if rest.take(yes) { Some(true) } else { rest.take(no).then_some(false) }
    }

    fn put(self, key: &str, text: &mut String) {
        let (yes, no) = key.split_once(['|']).unwrap_or((key, ""));
        text.push_str(if self { yes } else { no });
    }
}

/// A count, written after the key unless it is 1.
impl Field for u8 {
    const DEFAULT: Self = 1;

    fn take(rest: &mut Spelling<'_>, key: &str) -> Option<Self> {
        rest.take_first(|word| word.strip_prefix(key)?.parse().ok()).or(Some(1))
    }

    fn put(self, key: &str, text: &mut String) {
        if self != 1 {
            *text += &format!("{key}{self}");
        }
    }
}

/// A number, written in place of the key's `*`.
impl Field for u16 {
    const DEFAULT: Self = 0;

    fn take(rest: &mut Spelling<'_>, key: &str) -> Option<Self> {
        let (prefix, suffix) = key.split_once(['*'])?;
        rest.take_first(|word| word.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok())
    }

    fn put(self, key: &str, text: &mut String) {
        *text += &key.replace('*', &self.to_string());
    }
}

impl<T: Field> Field for Option<T> {
    const DEFAULT: Self = None;

    fn take(rest: &mut Spelling<'_>, key: &str) -> Option<Self> {
        Some(T::take(rest, key))
    }

    fn put(self, key: &str, text: &mut String) {
        self.into_iter().for_each(|field| field.put(key, text));
    }
}

/// Takes the variant that `table` gives for an opcode, or else for the first modifier that it has.
pub(super) fn take_variant<T: Copy>(rest: &mut Spelling<'_>, key: &str, table: &[(&str, T)]) -> Option<T> {
    if !table[0].0.starts_with(['.', ':']) {
        let initial = rest.text.bytes().next();
        let mut candidates = table.iter().filter(|(pattern, _)| pattern.bytes().next() == initial);
        return candidates.find(|(pattern, _)| rest.take(pattern)).map(|&(_, variant)| variant);
    }
    let (prefix, suffix) = key.split_once(['*']).unwrap_or_default();
    rest.take_first(|word| {
        let word = word.strip_prefix(prefix)?.strip_suffix(suffix)?;
        table.iter().find(|(known, _)| *known == word).map(|&(_, variant)| variant)
    })
}

/// Declares enums with the words of each variant; the first is the one that is written.
///
/// The words are either all modifiers or all opcodes. Of opcodes, the first that matches is taken, so `cvta.to` stands
/// before `cvta`. A key such as `.L1*` goes around a modifier.
macro_rules! words {
    ($($(#[$doc:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_doc:meta])* $variant:ident $word:literal $(| $synonym:literal)*,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $vis enum $name {
            $(#[doc = concat!("`", $word, "`", $(", `", $synonym, "`",)* "\n")] $(#[$variant_doc])* $variant,)*
        }

        impl $crate::isa::semantics::codec::Field for $name {
            const DEFAULT: Self = [$(Self::$variant),*][0];

            fn take(rest: &mut $crate::isa::spelling::Spelling<'_>, key: &str) -> Option<Self> {
                const TABLE: &[(&str, $name)] = &[$(($word, $name::$variant), $(($synonym, $name::$variant),)*)*];
                $crate::isa::semantics::codec::take_variant(rest, key, TABLE)
            }

            fn put(self, key: &str, text: &mut String) {
                let (prefix, suffix) = key.split_once('*').unwrap_or_default();
                text.extend([prefix, match self { $(Self::$variant => $word,)* }, suffix]);
            }
        }
    )*};
}

/// Declares the structs of instruction families: for each, the fields that `new` takes, the opcode if no field spells
/// it, and the fields with their keys.
macro_rules! families {
    ($($(#[$doc:meta])* struct $name:ident $(($($given:ident: $given_ty:ty),*))? $($opcode:literal)? {
        $($(#[$field_doc:meta])* $vis:vis $field:ident: $ty:ty $(= $key:literal)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* $(#[doc = concat!("\nSpelt `", $key, "`.")])? $vis $field: $ty,)*
        }

        $(impl $name {
            /// The instruction with no other modifiers.
            pub const fn new($($given: $given_ty),*) -> Self {
                Self { $($given,)* ..<Self as $crate::isa::semantics::codec::Field>::DEFAULT }
            }
        })?

        const _: () = {
            use $crate::isa::semantics::codec::Field;

            impl Field for $name {
                const DEFAULT: Self = Self { $($field: Field::DEFAULT,)* };

                fn take(rest: &mut $crate::isa::spelling::Spelling<'_>, _: &str) -> Option<Self> {
                    $(rest.take($opcode).then_some(())?;)?
                    Some(Self { $($field: Field::take(rest, concat!($($key)?))?,)* })
                }

                fn put(self, _: &str, text: &mut String) {
                    $(text.push_str($opcode);)?
                    $(self.$field.put(concat!($($key)?), text);)*
                }
            }
        };
    )*};
}

pub(super) use {families, words};
