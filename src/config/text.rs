//! Helpers for types that are parsed from text: patterns, serde, and spelling suggestions.

/// Gives a type with `FromStr` and `Display` the same text form, and validation, in JSON and YAML.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

/// Defines a string type whose values all match a pattern.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $pattern:literal, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                if !$crate::config::pattern!($pattern).is_match(text) {
                    return Err(format!("{text:?} is not {}", $expected));
                }
                Ok($name(text.to_owned()))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(&self.0)
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        $crate::config::serde_as_text!($name);
    };
}

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*COMPILED
    }};
}

pub(crate) use {checked_text, pattern, serde_as_text};

/// "; did you mean X?" for the known word that `word` is a typing mistake for, or the beginning of. Else nothing.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let bare = |word: &str| {
        word.trim_start_matches('-')
            .to_lowercase()
            .replace('_', "-")
    };
    let word = bare(word);
    let allowed = if word.len() < 7 { 1 } else { 2 };
    let slips = |candidate: &'a str| {
        let distance = strsim::osa_distance(&word, &bare(candidate));
        let is_begun = word.len() >= 3 && bare(candidate).starts_with(&word);
        (distance <= allowed || is_begun).then_some((distance, candidate))
    };
    known
        .into_iter()
        .filter_map(slips)
        .min_by_key(|(distance, _)| *distance)
        .map_or_else(String::new, |(_, nearest)| {
            format!("; did you mean `{nearest}`?")
        })
}
