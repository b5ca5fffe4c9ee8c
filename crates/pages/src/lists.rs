//! Text files of named lists: a `[name]` line, then entries, split by line and by ` ¦ `.

use std::collections::HashMap;

pub(crate) type Lists = HashMap<&'static str, Vec<&'static str>>;

pub(crate) fn parse(files: &[&'static str]) -> Lists {
    let (mut lists, mut name) = (Lists::new(), "");
    let lines = files.iter().flat_map(|file| file.lines());
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        let heading = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match heading.filter(|heading| heading.bytes().all(|byte| byte.is_ascii_lowercase())) {
            Some(heading) => name = heading,
            None => lists.entry(name).or_default().extend(line.split(" ¦ ")),
        }
    }
    lists
}
