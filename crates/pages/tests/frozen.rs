//! Page models that were saved in the first format still open, and score as they did then.
//!
//! Their weights repeat a pattern, so that the files are small and yet every feature counts.

use bartizan_ml::ModelFile;
use bartizan_pages::{MODEL_KIND, Page, PageCnn, PageModel};

const PAGE: &str = "<title>H4cked by Ｋuroi</title><style>body { background: #000; color: red }</style>\
    <center><h1 class=big>Café 字字!!</h1><img src=//a.example/b.gif alt='We were here'>\
    <script>alert('Good night')</script>";

fn open(stored: &[u8]) -> ModelFile {
    ModelFile::from_bytes(&zstd::decode_all(stored).unwrap(), MODEL_KIND.0, MODEL_KIND.1).unwrap()
}

#[test]
fn both_architectures_keep_their_scores() {
    let text = PageModel::from_file(&open(include_bytes!("frozen/page-text-v1.model.zst")));
    let cnn = PageCnn::from_file(&open(include_bytes!("frozen/page-cnn-v1.model.zst")));
    let scores = [text.unwrap().judge(&Page::parse(PAGE)).score, cnn.unwrap().judge(PAGE).score];
    let mut gaps = scores.iter().zip([0.984_587, 0.517_14]).map(|(now, then)| (now - then).abs());
    assert!(gaps.all(|gap| gap < 1e-5), "{scores:?}");
}
