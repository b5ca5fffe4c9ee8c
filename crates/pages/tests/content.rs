use bartizan_pages::{Page, PageModel, decode};

fn is_defaced(html: &str) -> bool {
    PageModel::embedded().judge(&Page::parse(html)).defaced
}

#[test]
fn a_whole_document_that_a_script_writes_is_read() {
    let document = "<title>Hacked by Zer0Fox</title><style>p { color: red }</style>";
    let escaped: String = document.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let html = format!("<script>document.write(unescape('{escaped}'))</script>");
    assert_eq!(Page::parse(&html).outline(), "Hacked by Zer0Fox\n");
    assert!(is_defaced(&html));
}

#[test]
fn a_message_is_found_outside_the_text_of_a_bare_page() {
    for html in [
        "<div id=t></div><script>new Typed('#t', {strings: ['Hacked by Zer0Fox']})</script>",
        "<img src=/a.png alt='Hacked by Zer0Fox'>",
        "<meta property=og:description content='Hacked by Zer0Fox'><img src=/a.png>",
    ] {
        let judgement = PageModel::embedded().judge(&Page::parse(html));
        assert!(judgement.defaced, "{html}");
        assert_eq!(judgement.passages[0].text, "Hacked by Zer0Fox");
    }
}

#[test]
fn a_dark_page_is_no_defacement_for_that_alone() {
    for text in ["Coming soon", "We are down for maintenance", "404 Not Found", "Studio Marlow"] {
        let html = format!(
            "<!doctype html><title>{text}</title><style>body {{ background: #000; color: #fff; \
             text-align: center }}</style><img src=/logo.svg alt='Our logo'><h1>{text}</h1>"
        );
        assert!(!is_defaced(&html), "{text}");
    }
}

#[test]
fn text_is_found_where_a_browser_finds_it() {
    for html in [
        "<svg><title/><style/></svg><p>Seen</p>",
        "<!-- a --!><p>Seen</p><!-- b -->",
        "<!--><!--!> a --><p>Seen</p>",
        "<script>'</scripts>Unseen'</script>Seen",
        "Seen<br>",
    ] {
        assert_eq!(Page::parse(html).outline(), "Seen\n", "{html}");
    }
    let refresh = "<meta http-equiv=refresh name=a content='0;//evil.example' content=5>";
    assert_eq!(Page::parse(&format!("Warning {refresh}")).redirects(), ["evil.example"]);
}

#[test]
fn a_page_scores_the_same_however_it_was_saved() {
    let html =
        format!("<meta charset=latin1>{}<h1>Site piraté par Moloko</h1>", "<br>\n".repeat(140));
    let judge = |bytes: &[u8]| PageModel::embedded().judge(&Page::parse(&decode(bytes, "")));
    let utf16 = format!("\u{feff}{html}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        html.replace('\n', "\r\n").into(),
        html.replace('é', "e\u{301}").into(),
        format!("\u{feff}{html}").into(),
        html.chars().map(|letter| letter as u8).collect::<Vec<_>>(),
        utf16,
    ] {
        assert_eq!(judge(&saved), judge(html.as_bytes()));
    }
}

#[test]
fn a_surname_is_no_defacement_and_one_injected_line_is() {
    let stories: String = (0..40)
        .map(|at| format!("<li><a href=/{at}>The council met on day {at}</a></li>"))
        .collect();
    let site = |title: &str, line: &str| format!("<title>{title}</title><ul>{stories}</ul>{line}");
    for name in ["Hackett", "Hackenberg", "Thackeray", "Pownall"] {
        assert!(
            !is_defaced(&format!(
                "<title>Dr. {name}</title><h1>Anna {name}</h1><p>Dentist in Leeds"
            )),
            "{name}"
        );
        assert!(!is_defaced(&site("The Courier", &format!("<p>By Jim {name}</p>"))), "{name}");
        let gallery =
            format!("<title>Gallery</title><p>Photographs by Greta {name}<img src=a.jpg>");
        assert!(!is_defaced(&gallery), "{name}");
    }
    for html in [
        site("The Courier - Hacked by Zer0Fox", ""),
        site("The Courier", "<p>The market opens at nine on Saturdays. Hacked by Zer0Fox</p>"),
        site("The Courier", "<script>document.title = 'Hacked by Zer0Fox'</script>"),
    ] {
        assert!(is_defaced(&html), "{html}");
    }
}
