//! Addresses of scripts, frames and pictures, without the parts that each release changes.

use std::sync::LazyLock;

use url::{Position, Url};

/// The host and port that a browser would ask, or `None` for the page's own.
pub(super) fn host(address: &str) -> Option<String> {
    const OWN: &str = "own.invalid";
    // `http:evil.example` is a path on an HTTP page, and a host on an HTTPS page.
    static BASES: LazyLock<[Option<Url>; 2]> = LazyLock::new(|| {
        ["https", "http"].map(|scheme| Url::parse(&format!("{scheme}://{OWN}")).ok())
    });
    let urls = BASES.iter().flatten().filter_map(|base| base.join(address).ok());
    urls.map(|url| url[Position::BeforeHost..Position::AfterPort].to_owned())
        .find(|host| !host.is_empty() && host != OWN)
}

/// A relative address as the page's `base` element makes a browser read it.
pub(super) fn rebased(address: &str, base: Option<&str>) -> String {
    let is_relative = !address.starts_with(['/', '\\'])
        && !address.split('/').next().is_some_and(|it| it.contains(':'));
    let folder = base.filter(|_| is_relative).and_then(|base| Some(&base[..=base.rfind('/')?]));
    format!("{}{address}", folder.unwrap_or_default())
}

/// The path with `*` for versions and hashes: `/js/app.3f2a9c.js?v=2` is `/js/app.*.js`.
pub(super) fn pattern(address: &str) -> String {
    let address = address.trim();
    if address.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
        return address.to_owned();
    }
    let address = address.split(['?', '#']).next().unwrap_or_default();
    let path = match address.split_once("//") {
        Some((_, rest)) if host(address).is_some() => &rest[rest.find('/').unwrap_or(rest.len())..],
        _ => address,
    };
    let mut pattern = String::new();
    for piece in path.split_inclusive(['/', '.']) {
        let name = piece.trim_end_matches(['/', '.']);
        let hash = base64_hash(name, pattern.ends_with('.'));
        let (plain, rest) =
            hash.map_or((piece, ""), |start| (&name[..start], &piece[name.len()..]));
        for word in plain.split_inclusive(['-', '_', '@', '~']).chain(hash.map(|_| "0")) {
            if !word.contains(|letter: char| letter.is_ascii_digit()) {
                pattern += word;
                continue;
            }
            pattern.truncate(
                pattern.strip_suffix("*.").unwrap_or(pattern.trim_end_matches('*')).len(),
            );
            pattern.push('*');
            pattern.extend(word.chars().last().filter(|end| matches!(end, '/' | '.')));
        }
        pattern += rest;
    }
    pattern
}

/// Where a bundler's Base64 hash starts in one part of a path. It may hold dashes and no digit.
fn base64_hash(name: &str, follows_dot: bool) -> Option<usize> {
    [0, name.len().saturating_sub(8)].into_iter().find(|&start| {
        let capitals = |from| name.bytes().skip(from).filter(u8::is_ascii_uppercase).count();
        let follows_name =
            if start == 0 { follows_dot } else { name.as_bytes()[start - 1] == b'-' };
        match name.len() - start {
            8 if follows_name => capitals(start) > 0,
            length => start == 0 && length >= 16 && capitals(1) * 5 >= length,
        }
    })
}

fn is_hex_hash(word: &str) -> bool {
    word.len() >= 6
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && word.bytes().any(|byte| byte.is_ascii_digit())
}

/// The host and the top folder.
pub(super) fn area(address: &str) -> String {
    let pattern = pattern(address);
    let folder = pattern.trim_start_matches('/').split_once('/').unwrap_or_default().0;
    format!("{} {folder}", host(address).unwrap_or_default())
}

/// The host and the pattern of the file's name.
pub(super) fn file(address: &str) -> String {
    let pattern = pattern(address);
    format!(
        "{} {}",
        host(address).unwrap_or_default(),
        pattern.rsplit('/').next().unwrap_or_default()
    )
}

/// Whether its path or query holds a version such as `1.2`, or a hash.
pub(super) fn is_versioned(address: &str) -> bool {
    let after_host =
        host(address).and_then(|host| Some(address.split_once(&host)?.1)).unwrap_or(address);
    after_host.split(['/', '?', '=', '&']).any(|piece| {
        piece.bytes().filter(u8::is_ascii_digit).count() >= 4
            || piece.split('.').enumerate().any(|(at, name)| base64_hash(name, at > 0).is_some())
            || piece.split(['.', '-']).any(is_hex_hash)
            || piece
                .as_bytes()
                .array_windows()
                .any(|three| matches!(three, [b'0'..=b'9', b'.', b'0'..=b'9']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_of_one_file_share_a_pattern() {
        for (address, expected) in [
            ("https://cdn7.example/js/app.3f2a9c.js?v=2", "/js/app.*.js"),
            ("/lib/5.10.0/jquery-3.6.1.min.js", "/lib/*/jquery-*.min.js"),
            ("/assets/index-BxY-AbCd.js", "/assets/index-*.js"),
            ("/_next/-gReFGdwKVHyRQkcaMNm/_buildManifest.js", "/_next/*/_buildManifest.js"),
            ("/_astro/page.DepllruN.js", "/_astro/page.*.js"),
            ("/chunks/297-8fa62ad2.js", "/chunks/*.js"),
        ] {
            assert_eq!(pattern(address), expected);
            assert!(is_versioned(address), "{address}");
        }
        assert!(!is_versioned("https://cdn2024.example/js/cardHelper.min.js"));
    }

    #[test]
    fn a_host_is_read_as_a_browser_reads_it() {
        for address in ["//a.example/x", "/\\a.example", "http:a.example", "ht\ttps://me@A.example"]
        {
            assert_eq!(host(address).as_deref(), Some("a.example"), "{address}");
        }
        assert_eq!([host("/pay"), host(""), host("about:blank")], [None, None, None]);
    }
}
