//! Text is read as a saved history and judged. It is refused with its name, or has the same verdict with CRLF.

use mvcheck::history;

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    match history::check("a.history", text) {
        Ok(run) => {
            let again = history::check("a.history", &text.replace('\n', "\r\n")).unwrap();
            assert_eq!((again.verdict(false), again.totals), (run.verdict(false), run.totals));
            run.totals.checks > 0
        }
        Err(message) => {
            assert!(message.starts_with("a.history"), "{message}");
            false
        }
    }
}
