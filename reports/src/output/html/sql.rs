//! Enough colour in SQL for the eye to find its clauses. A wrong guess costs a colour and never changes the text.

use maud::{Markup, html};

/// Generated scripts write keywords in capitals and names in small letters, so no list of keywords is needed.
pub(super) fn highlighted(sql: &str) -> Markup {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut pieces = Vec::new();
    let mut rest = sql;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' => rest[1..].find('\'').map(|end| end + 2),
            _ => rest.find(|next| next == '\'' || is_in_word(next) != is_in_word(first)),
        };
        let (piece, after) = rest.split_at(length.unwrap_or(rest.len()));
        pieces.push(piece);
        rest = after;
    }
    let is_keyword = |piece: &str| piece.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    html! {
        @for piece in pieces {
            @if is_keyword(piece) {
                span.keyword { (piece) }
            } @else if piece.starts_with(|first: char| first == '\'' || first.is_ascii_digit()) {
                span.literal { (piece) }
            } @else {
                (piece)
            }
        }
    }
}
