//! What a field's name says that the application will do with it. `id` or `shell.php` is harmless
//! in a search, and an attack as a command or as the name of an upload.

use bartizan_request::{Field, Role};

pub(super) const FACTS: usize = Purpose::ALL.len();

/// A purpose only adds kinds of attack: training shows every other kind under each of them too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cascade) enum Purpose {
    /// The name of an uploaded file.
    Upload,
    /// A parameter such as `fileName`.
    FileName,
    Command,
    Sql,
    /// A parameter such as `path` or `template`.
    Path,
    /// A JSON member such as `@type`, which names a class to load.
    Type,
    /// A parameter such as `function` or `_method`, which a framework may call.
    Function,
}

#[rustfmt::skip]
const PATH_WORDS: [&str; 11] = [
    "file", "files", "filepath", "fullpath", "path", "dir", "directory", "folder", "template", "tpl", "include",
];
const TYPE_NAMES: [&[u8]; 4] = [b"@type", b"$type", b"__type", b"@class"];
const FUNCTION_NAMES: [&[u8]; 3] = [b"function", b"func", b"_method"];

impl Purpose {
    /// The order is part of the model format.
    pub const ALL: [Self; 7] = [
        Self::Upload,
        Self::FileName,
        Self::Command,
        Self::Sql,
        Self::Path,
        Self::Type,
        Self::Function,
    ];

    pub fn of(field: &Field<'_>) -> Option<Self> {
        if field.role == Role::Name {
            return None;
        }
        let last = field.name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        // Whole words, since `redirect` and `profile` name no file.
        let mut words = last.chunk_by(|a, b| {
            a.is_ascii_alphabetic()
                && b.is_ascii_alphabetic()
                && (a.is_ascii_uppercase() || b.is_ascii_lowercase())
        });
        let is_path_word = |word: &[u8]| {
            PATH_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
        };
        Self::of_short_value(field)
            .or_else(|| words.any(is_path_word).then_some(Self::Path))
            .or_else(|| TYPE_NAMES.contains(&last).then_some(Self::Type))
    }

    /// The purposes under which even one word can be an attack. This runs for every field.
    #[inline]
    pub fn of_short_value(field: &Field<'_>) -> Option<Self> {
        let ends_with = |suffix: &str| {
            let start = field.name.len().checked_sub(suffix.len());
            start.is_some_and(|start| field.name[start..].eq_ignore_ascii_case(suffix.as_bytes()))
        };
        match field.role {
            Role::Name => return None,
            Role::FileName => return Some(Self::Upload),
            Role::Value => {}
        }
        match &field.name.last_chunk()?.map(|byte: u8| byte | 0x20) {
            b"cmd" => Some(Self::Command),
            b"sql" if field.name.len() == 3 => Some(Self::Sql),
            b"and" if ends_with("command") => Some(Self::Command),
            b"ame" if ["filename", "file_name", "file-name"].into_iter().any(ends_with) => {
                Some(Self::FileName)
            }
            b"ion" | b"unc" | b"hod" if FUNCTION_NAMES.contains(&field.name) => {
                Some(Self::Function)
            }
            _ => None,
        }
    }

    /// Whether [`of_short_value`](Self::of_short_value) gives this purpose.
    pub fn makes_short_values_suspect(self) -> bool {
        !matches!(self, Self::Path | Self::Type)
    }
}

pub(super) fn facts(purpose: Option<Purpose>) -> [f32; FACTS] {
    Purpose::ALL.map(|one| f32::from(purpose == Some(one)))
}
