//! Finds the accounts that a page tells people to pay into.

/// For each length of IBAN, the countries that have it.
const IBAN_LENGTHS: [(usize, &str); 17] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
];

/// IBANs without their spaces, wallet addresses, and Stripe's publishable keys. In code, Base58
/// addresses are not sought, since random tokens look like them.
pub(super) fn find(text: &str, is_code: bool) -> Vec<String> {
    let mut found = Vec::new();
    let (bytes, mut start) = (text.as_bytes(), 0);
    for word in bytes.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_') {
        match word {
            [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] if word.len() <= 32 => {
                found.extend(iban(&text[start..]));
            }
            _ if word.len() >= 26 && is_account(word, is_code) => {
                found.push(text[start..start + word.len()].to_owned());
            }
            _ => {}
        }
        start += word.len() + 1;
    }
    found
}

/// The check digits are not tested: a number that was altered carelessly has still been altered.
fn iban(text: &str) -> Option<String> {
    let (length, _) = IBAN_LENGTHS.iter().find(|(_, countries)| countries.contains(&text[..2]))?;
    let letters =
        text.char_indices().take(64).filter(|(_, letter)| !matches!(letter, ' ' | '-' | '\u{a0}'));
    let (places, iban): (Vec<_>, String) = letters.take(*length).unzip();
    let is_iban = iban.len() == *length
        && iban.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        && iban.bytes().filter(u8::is_ascii_digit).count() * 3 >= *length * 2
        && !text[places.last()? + 1..].starts_with(|next: char| next.is_ascii_alphanumeric());
    is_iban.then_some(iban)
}

fn is_account(word: &[u8], is_code: bool) -> bool {
    let is_base58 = !is_code
        && !word.iter().any(|byte| b"0OIl_".contains(byte))
        && word.iter().any(u8::is_ascii_uppercase)
        && word.iter().any(u8::is_ascii_lowercase);
    match (word, word.len()) {
        ([b'0', b'x', digits @ ..], 42) => digits.iter().all(u8::is_ascii_hexdigit),
        ([b'b', b'c', b'1', ..] | [b'l', b't', b'c', b'1', ..], 42 | 43 | 62 | 63) => true,
        ([b'1' | b'3' | b'L' | b'M' | b'T', ..], 33 | 34) | ([b'4' | b'8', ..], 95) => is_base58,
        _ => is_key(word),
    }
}

/// Whether it is a payment provider's key, which only scripts read.
pub(super) fn is_key(word: impl AsRef<[u8]>) -> bool {
    word.as_ref().starts_with(b"pk_live_")
}
