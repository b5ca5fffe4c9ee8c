/// Whether some server reads two header names as one. CGI does so with `X-Role` and `x_role`.
#[inline]
pub fn is_same_header(a: &[u8], b: &[u8]) -> bool {
    let fold =
        |byte: &u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'-' };
    a.len() == b.len() && a.iter().map(fold).eq(b.iter().map(fold))
}
