//! Takes secrets out of a client's text before anything can log or store it.

mod token;

use std::ops::Range;

use bartizan_request::target::split_query;
use bartizan_request::{Field, Place, Role};

const LONGEST: usize = 240;
/// How far around a span to look for the name of a secret, or the rest of a token.
const CONTEXT: usize = 160;

/// How much of the field is kept on each side of a span.
const MARGIN: usize = 32;

/// Stands for evidence from a field of which nothing may be kept.
pub const WITHHELD: &str = "[masked]";

/// A name matches if it contains one of `parts`, or has one of `words` as a whole word. Short ones
/// must be whole words, or `auth` would match `author`.
struct Names {
    parts: &'static [&'static str],
    words: &'static [&'static str],
}

/// Nothing of these values is kept, since even the punctuation of a password helps to guess it.
#[rustfmt::skip]
const PASSWORDS: Names = Names {
    parts: &[
        "pass", "pwd", "secret", "authoriz", "credential", "privatekey", "kennwort", "contrase",
        "senha", "parol", "wachtwoord",
    ],
    words: &["auth", "pw", "psw", "pin", "otp", "totp", "cvv", "cvc", "ssn", "mdp"],
};
const TOKENS: Names = Names {
    parts: &["token", "authentic", "sess", "apikey", "accesskey", "signature", "cardn"],
    words: &["key", "jwt", "sid", "sig"],
};
/// The segments of a path that are followed by a secret, as in the links that sites send by e-mail.
#[rustfmt::skip]
const LINKS: Names = Names {
    parts: &[
        "reset", "invit", "verif", "confirm", "activat", "unsubscribe", "recover", "magic", "token",
    ],
    words: &["share", "key", "otp", "code"],
};
/// These name secrets in a URL's query, as in OAuth's redirects. Elsewhere they are everyday words.
const URL_SECRETS: &[&str] = &["code", "state", "nonce", "ticket", "hash", "invite"];

/// What stays readable in a cookie or a token, so that an attack there can still be recognised.
#[rustfmt::skip]
const ATTACK_WORDS: &[&str] = &[
    "0", "1", "2", "and", "or", "not", "null", "select", "union", "all", "from", "where", "order",
    "by", "sleep", "drop", "table", "insert", "update", "delete", "waitfor", "delay", "script",
    "img", "svg", "iframe", "src", "href", "onerror", "onload", "alert", "javascript", "document",
    "cookie", "eval", "etc", "passwd", "bin", "sh", "bash", "cat", "curl", "wget", "id", "whoami",
    "http", "https", "file", "jndi", "ldap", "php", "system", "exec",
];

/// The path of a request target, without its query and with tokens masked.
pub fn loggable_path(target: &[u8]) -> String {
    whole(split_query(target).0)
}

/// The field's [label](Field::label), with secrets in its name masked.
pub fn label(field: &Field<'_>) -> String {
    // A cookie without `=` is read as a name, and so is the text before an attack's own `=`.
    let is_odd = |byte: &u8| b" \"'<>()\\/`".contains(byte);
    let is_cookie_value =
        field.place == Place::Cookie && (field.role == Role::Name || field.name.iter().any(is_odd));
    let [_, name, _] = masked_parts(field.name, 0..field.name.len(), is_cookie_value);
    Field { name: name.as_bytes(), ..*field }.label()
}

/// The text just before the span, the span, and the text just after it.
pub fn excerpt(field: &Field<'_>, span: Range<usize>) -> [String; 3] {
    let is_value = field.role == Role::Value;
    if is_value && names_a_password(field.name) {
        return [String::new(), WITHHELD.to_owned(), String::new()];
    }
    // In a list of `name` and `value` pairs, what a value holds is said by another field.
    let is_pair =
        || [&b"@value"[..], b".value", b"[value]"].iter().any(|it| field.name.ends_with(it));
    let is_named_so = || TOKENS.include(field.name) || is_pair();
    masked_parts(field.text, span, field.place == Place::Cookie || (is_value && is_named_so()))
}

/// The start of a text, with secrets masked.
pub fn whole(text: &[u8]) -> String {
    let [_, inside, _] = masked_parts(text, 0..text.len(), false);
    inside
}

fn masked_parts(text: &[u8], span: Range<usize>, is_token: bool) -> [String; 3] {
    let end = span.end.min(span.start + LONGEST);
    let from = span.start.saturating_sub(CONTEXT + MARGIN);
    let mut shown = without_secrets(&text[from..text.len().min(end + CONTEXT + MARGIN)]);
    if is_token {
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        for word in shown.chunk_by_mut(|a, b| is_letter(a) == is_letter(b)) {
            if is_letter(&word[0]) && !is_listed(word, ATTACK_WORDS) {
                word.fill(b'*');
            }
        }
    }
    let (start, end) = (span.start - from, end - from);
    [start.saturating_sub(MARGIN)..start, start..end, end..shown.len().min(end + MARGIN)]
        .map(|part| String::from_utf8_lossy(&shown[part]).into_owned())
}

/// The text as it was sent, with `*` for each byte that stands for part of a secret. Secrets are
/// looked for in the percent-decoded text.
fn without_secrets(text: &[u8]) -> Vec<u8> {
    let (mut decoded, mut starts) =
        (Vec::with_capacity(text.len()), Vec::with_capacity(text.len() + 1));
    for (at, &byte) in text.iter().enumerate() {
        decoded.push(byte);
        starts.push(at);
        // The decoded byte may complete another escape, as in `%2540`.
        while let [.., b'%', high, low] = decoded[..]
            && let [Some(high), Some(low)] = [high, low].map(|it| char::from(it).to_digit(16))
        {
            decoded.truncate(decoded.len() - 3);
            decoded.push((high * 16 + low) as u8);
            starts.truncate(decoded.len());
        }
    }
    starts.push(text.len());

    let mut masked = decoded.clone();
    hide_assigned_values(&decoded, &mut masked);
    hide_words(&decoded, &mut masked);
    hide_long_numbers(&decoded, &mut masked);
    hide_addresses(&decoded, &mut masked);
    let mut shown = text.to_vec();
    for at in (0..decoded.len()).filter(|&at| masked[at] != decoded[at]) {
        shown[starts[at]..starts[at + 1]].fill(b'*');
    }
    // An encoded `&` is part of a value, though it ends one in the decoded text.
    hide_assigned_values(text, &mut shown);
    shown
}

/// Each word of a text with its place.
fn words(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let mut end = 0;
    let runs = text.chunk_by(|a, b| is_word(*a) == is_word(*b)).map(move |run| {
        end += run.len();
        (end - run.len()..end, run)
    });
    runs.filter(|(_, run)| is_word(run[0]))
}

/// Hides random words anywhere, and all but plain ones in the rest of a path such as `/reset/...`.
fn hide_words(text: &[u8], masked: &mut [u8]) {
    let mut link_end = 0;
    for (place, word) in words(text) {
        for secret in token::secret_parts(word, place.start < link_end) {
            hide_characters(&mut masked[place.clone()][secret]);
        }
        if text[..place.start].ends_with(b"/") && LINKS.include(word) {
            let rest = text[place.end..].iter().take_while(|byte| !b" ?&\"'<>".contains(byte));
            link_end = place.end + rest.count();
        }
    }
}

fn hide_assigned_values(text: &[u8], masked: &mut [u8]) {
    if !text.iter().any(|byte| b"=:>".contains(byte)) {
        return;
    }
    // In `name="password" value="x"`, and the same in JSON, the secret is called `value`.
    let has_named_pair = words(text).any(|(place, word)| {
        let is_quoted = matches!(text.get(place.end), Some(b'"' | b'\''));
        is_quoted && assigned_value(&text[place.end..]).is_none() && names_a_secret(word)
    });
    for (place, word) in words(text) {
        let Some(value) = assigned_value(&text[place.end..]) else { continue };
        let is_in_url = matches!(text[..place.start], [.., b'?' | b'&' | b'#' | b';']);
        if names_a_secret(word)
            || (is_in_url && is_listed(word, URL_SECRETS))
            || (has_named_pair && is_listed(word, &["value"]))
        {
            masked[place.end..][value].fill(b'*');
        }
    }
}

/// Hides what has as many digits as a card number, however they are grouped.
fn hide_long_numbers(text: &[u8], masked: &mut [u8]) {
    let is_number = |byte: &u8| byte.is_ascii_digit() || b" -.+_\xc2\xa0".contains(byte);
    let mut at = 0;
    for run in text.chunk_by(|a, b| is_number(a) == is_number(b)) {
        if run.iter().filter(|byte| byte.is_ascii_digit()).count() >= 13 {
            hide_characters(&mut masked[at..at + run.len()]);
        }
        at += run.len();
    }
}

/// Hides the login in a URL, and the name in an e-mail address. The host stays, since it is what a
/// forged request is aimed at.
fn hide_addresses(text: &[u8], masked: &mut [u8]) {
    let in_name = |byte: &&u8| is_word(**byte) || b".+".contains(byte) || !byte.is_ascii();
    for at in 0..text.len() {
        let (before, after) = (&text[..at], &text[at..]);
        if before.ends_with(b"://") {
            let authority = after.split(|byte| b"/ ".contains(byte)).next().unwrap_or_default();
            let login = authority.iter().rposition(|&byte| byte == b'@').unwrap_or(0);
            hide_characters(&mut masked[at..at + login]);
        }
        if let [b'@', host @ ..] = after
            && host.iter().take_while(in_name).skip(1).any(|&byte| byte == b'.')
        {
            masked[at - before.iter().rev().take_while(in_name).count()..at].fill(b'*');
        }
    }
}

fn is_listed(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

/// Whether a field of this name holds a password, of which not even the shape may be kept.
pub fn names_a_password(name: &[u8]) -> bool {
    PASSWORDS.include(name)
}

/// Whether a field of this name holds a password or a token.
pub fn names_a_secret(name: &[u8]) -> bool {
    names_a_password(name) || TOKENS.include(name)
}

impl Names {
    fn include(&self, name: &[u8]) -> bool {
        let same_word = |a: &u8, b: &u8| {
            a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
                && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
        };
        let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
        let letters = Vec::from_iter(letters.map(u8::to_ascii_lowercase));
        let holds =
            |part: &[u8]| letters.windows(part.len()).any(|it| it[0] == part[0] && it == part);
        self.parts.iter().any(|part| holds(part.as_bytes()))
            || name.chunk_by(same_word).any(|word| is_listed(word, self.words))
    }
}

/// Where the value lies in text that follows a name: `=x&`, `": "x"` or `>x<`.
fn assigned_value(text: &[u8]) -> Option<Range<usize>> {
    let start = text.iter().take_while(|byte| b"\"'=:> ".contains(byte)).count();
    let opening = &text[..start];
    let sign = opening.iter().position(|byte| b"=:>".contains(byte))?;
    // A quote or a space may be part of the secret, so only what starts the next pair ends it.
    let is_quoted = opening[sign..].contains(&b'"');
    let ends = |rest: &[u8]| match rest {
        [b'"', b',' | b'}', ..] => is_quoted,
        [b'&' | b'\n', ..] => !is_quoted,
        _ => false,
    };
    Some(start..(start..text.len()).find(|&at| ends(&text[at..])).unwrap_or(text.len()))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn hide_characters(text: &mut [u8]) {
    text.iter_mut().filter(|byte| byte.is_ascii_alphanumeric()).for_each(|byte| *byte = b'*');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(text: &str) -> String {
        super::whole(text.as_bytes())
    }

    fn masked(text: &[u8], span: Range<usize>) -> String {
        masked_parts(text, span, false)[1].clone()
    }

    #[test]
    fn attacks_stay_readable() {
        for attack in [
            "' UNION SELECT table_name FROM information_schema.tables--",
            "../../etc/passwd",
            "<img src=x onerror=document.getElementsByTagName('a')>",
            "http://192.168.10.100:8080/x",
        ] {
            assert_eq!(whole(attack), attack);
        }
    }

    #[test]
    fn secrets_lose_their_characters() {
        assert_eq!(whole("a=1&new_password=p' x&b=2"), "a=1&new_password=****&b=2");
        assert_eq!(whole(r#"{"apiKey": "a&b", "q":1}"#), r#"{"apiKey": "***", "q":1}"#);
        assert_eq!(whole("/reset/9f8e7d6c5b4a39281706/x"), "/reset/********************/x");
        assert_eq!(whole("card 4111 1111 1111 1111;"), "card **** **** **** ****;");
        assert_eq!(whole("ftp://ann:hunter2@host/"), "ftp://***:*******@host/");
    }

    #[test]
    fn secrets_are_found_in_every_spelling() {
        for (text, shown) in [
            ("/invite/Ab3dE9xK2m", "/invite/**********"),
            ("/d/my-notes-Ab3dE9xK2m/edit", "/d/my-notes-**********/edit"),
            ("/verify/493021/email", "/verify/******/email"),
            ("/pay/4111%201111%201111%201111", "/pay/****%20****%20****%20****"),
            ("4111.1111.1111.1111", "****.****.****.****"),
            ("/u/ann.lee%40shop.example/x", "/u/*******%40shop.example/x"),
            ("/u/%2561nn%2540shop.example", "/u/*******%2540shop.example"),
            ("https://a.example/cb?code=hunter&q=1", "https://a.example/cb?code=******&q=1"),
            ("next=%2Fcb%3Fcode%3Dhunter", "next=%2Fcb%3Fcode%3D******"),
            ("pwd=a%26b&c=1", "pwd=*****&c=1"),
            (r#"<a name="password" value="x">"#, r#"<a name="password" value="***"#),
            (r#"{"value":"x","name":"pin"}"#, r#"{"value":"*","name":"pin"}"#),
        ] {
            assert_eq!(whole(text), shown);
        }
    }

    #[test]
    fn ordinary_paths_and_names_stay_readable() {
        for text in [
            "/password/reset/confirm/",
            "/blog/2024-01-15/top-10-tips-for-2024",
            "/api/v2/orders/12345678/ORD-2041.json",
            "/wp-content/plugins/woocommerce/phpmyadmin/xmlrpc.php",
            "/usr/share/nginx/html/index.html",
            "/.well-known/openid-configuration",
            "/de/datenschutzerklaerung/oauth2/sha256sum",
            "ctl00$ContentPlaceHolder1$txtUserID",
            "';exec xp_cmdshell @@version; select group_concat(utl_inaddr.get_host_name)",
        ] {
            assert_eq!(whole(text), text);
        }
    }

    /// How many of 1,000 random tokens keep their last six characters after this prefix.
    fn leaks(prefix: &str, alphabet: &str, length: usize) -> usize {
        let mut rng = fastrand::Rng::with_seed(1);
        let leaks = |_: &u32| {
            let token = (0..length).map(|_| char::from(*rng.choice(alphabet.as_bytes()).unwrap()));
            let token = String::from_iter(token);
            whole(&format!("{prefix}{token}")).ends_with(&token[length - 6..])
        };
        (0..1000).filter(leaks).count()
    }

    #[test]
    fn random_tokens_are_masked() {
        let base64 = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
        let (letters, base36, base62) = (&base64[..26], &base64[..36], &base64[..62]);
        let hex = "0123456789abcdef";
        for alphabet in [letters, base36, base62, base64, hex] {
            assert_eq!(leaks("/reset/", alphabet, 16), 0, "{alphabet}");
            assert!(leaks("/reset/", alphabet, 10) <= 5, "{alphabet}");
            let most = if alphabet == letters { 60 } else { 2 };
            assert!(leaks("/x/", alphabet, 22) <= most, "{alphabet}");
        }
    }

    #[test]
    fn a_cookie_without_a_name_and_an_xml_value_keep_only_their_shape() {
        let text = b"hunter<script>";
        let field = Field { place: Place::Cookie, name: text, ..Field::of_value(text) };
        assert_eq!(label(&field), "cookie:******<script>");
        assert_eq!(label(&Field { name: b"hunter", role: Role::Name, ..field }), "cookie:******");
        assert_eq!(label(&Field { name: b"theme", ..field }), "cookie:theme");
        let field = Field { place: Place::Body, name: b"input.@value", ..field };
        assert_eq!(excerpt(&field, 6..14), ["******", "<script>", ""]);
        let field = Field { name: b"form[2].value", ..field };
        assert_eq!(excerpt(&field, 6..14), ["******", "<script>", ""]);
    }

    #[test]
    fn a_span_inside_a_secret_is_masked() {
        assert_eq!(masked(b"user=a&pwd=hunter2' OR 1=1", 14..26), "************");
    }

    #[test]
    fn a_cookie_or_token_keeps_its_shape_and_a_password_nothing() {
        let text = b"dark-Ann7' OR 1=1-- tail";
        let of = |place, name| excerpt(&Field { place, name, ..Field::of_value(text) }, 9..19);
        assert_eq!(of(Place::Query, b"q"), ["dark-Ann7", "' OR 1=1--", " tail"]);
        assert_eq!(of(Place::Cookie, b"theme"), ["****-****", "' OR 1=1--", " ****"]);
        assert_eq!(of(Place::Body, b"csrf_token"), of(Place::Cookie, b"theme"));
        assert_eq!(of(Place::Body, b"password"), ["", WITHHELD, ""]);
    }

    #[test]
    fn names_are_told_apart() {
        for name in ["user[password]", "authorization", "x-api-key", "cardNumber", "PHPSESSID"] {
            assert!(names_a_secret(name.as_bytes()), "{name}");
        }
        for name in ["author", "keyword", "shipping", "q"] {
            assert!(!names_a_secret(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn any_span_of_any_bytes_is_safe() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts =
            ["pwd", "=", "\"", "://", "@", "é", "1234567", " ", "&", ":", "aB", "%", "25", "."];
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..200)).map(|_| rng.choice(parts).unwrap()).collect();
            let start = rng.usize(..=text.len());
            let shown = masked(text.as_bytes(), start..rng.usize(start..=text.len()));
            assert!(shown.chars().count() <= LONGEST);
        }
    }
}
