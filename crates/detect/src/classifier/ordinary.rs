//! Harmless values of the kinds that forms and links carry, which files of attacks seldom include.

use bartizan_ml::Rng;

/// Two spaces or a new line end a pattern. `W` is a word, `N` a number and `X` an identifier.
const PATTERNS: &str = r##"W W  W W W  W o'W  W's W  W and W  W or W  W in W  W from W  W by W  W & W
W, W  N W W, W N  W N  W W N  W W W (W)  i'm W, it's W!  W W W W?  "W W" W  N% W  $N.N  W #N  "W W"
W@W.com  W.W@W.org  +N (N) N-N  N/N/N  N-N-NtN:N:N.Nz  N:N  N:N:N  N,N  N.N,-N.N  +N  ?N  N*N  ""
W,W,W  W:W  W|W|N  W;N.N.N  W=W  W=N  W=(W)  W(N)W(N)  W=N&W=X  W=W; W=N  W[W]  W/W  X==  X/X+X=
X|N  X:X  N~N~X  #X  W | W W  W - W W: W  /W  /W/W/N  /W/W-W.html  /W/X.js  /W?W=N&W=W  http/N.N
https://W.com/  http://www.W.com/W/W-W  https://W.W.org/W?W=W&W=N  http://W.net/W/X.png#W  *.W.com
[N,N]  []  {}  ["W","W"]  {"W":"W","W":N}  {"W":{"W":true,"W":null},"W":["X"]}  W { W W { W } }
%22W%22%3a%22W%20W%22%2c  W/N.N (W; W N_N) W/N.N (W, like W)  W W W. W W W, W W.  müller W  W café
東京 W  привет мир"##;

const WORDS: &str = "home search page user order item price blue shoes new york sale cart login \
    account name date sort asc true false null none en us default list view product news help the \
    for with my your how to best table group test admin email id type image click event title \
    content data main top all select update password time delay count version document window";

const SEPARATORS: [&str; 10] = [" ", " ", ", ", "|", "||", ";", "&", "/", ":", "\n\t"];

pub(super) fn values(count: usize, rng: &mut Rng) -> Vec<Vec<u8>> {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let patterns: Vec<_> = PATTERNS.lines().flat_map(|line| line.split("  ")).collect();
    let value = |(index, pattern): (usize, &&str)| {
        // Every third value is a list.
        let items = if index % 3 == 2 { rng.usize(2..6) } else { 1 };
        let pattern = vec![*pattern; items].join(SEPARATORS[rng.usize(..SEPARATORS.len())]);
        let mut value = String::new();
        for symbol in pattern.chars() {
            match symbol {
                'W' if rng.bool() => value += words[rng.usize(..words.len())],
                'W' => value.extend((0..rng.u8(2..9)).map(|_| rng.lowercase())),
                'N' => value.extend((0..rng.u8(1..4)).map(|_| rng.digit(10))),
                'X' => value.extend((0..rng.u8(4..24)).map(|_| rng.alphanumeric())),
                _ => value.push(symbol),
            }
        }
        value.into_bytes()
    };
    let rounds = (0..).flat_map(|round| patterns.iter().map(move |pattern| (round, pattern)));
    rounds.take(count).map(value).collect()
}
