//! Tells from its words alone that a statement changes nothing.

use super::{access, depth};
use crate::dialect::Dialect;
use crate::name::Name;
use crate::tokens::{Token, has_any, qualified_name, starts_with_any, tokenize};

const QUERY_STARTS: [&str; 7] = ["SELECT", "WITH", "VALUES", "TABLE", "SHOW", "EXPLAIN", "DESCRIBE"];
/// Each writes, locks or runs what follows it.
const EFFECTS: [&str; 10] =
    ["INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "SHARE", "CREATE", "REFRESH", "EXECUTE", "SET_CONFIG"];

/// Whether the text is one query that has no word of writing or locking, and either calls no function or reads a
/// relation that `is_known`. This holds for SQL that mvcheck cannot parse, too.
pub fn is_pure_query(text: &str, dialect: Dialect, is_known: &dyn Fn(&Name) -> bool) -> bool {
    let (mut tokens, None) = tokenize(text, dialect) else { return false };
    if depth::stack_bytes(&tokens).is_err() {
        return false;
    }
    if dialect == Dialect::Doris {
        access::join_incr(&mut tokens);
    }
    while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}

    let brackets = tokens.iter().take_while(|it| it.token == Token::LParen).count();
    let is_one_query =
        starts_with_any(&tokens[brackets..], &QUERY_STARTS) && tokens.iter().all(|it| it.token != Token::SemiColon);
    let calls =
        tokens.windows(2).any(|pair| matches!((&pair[0].token, &pair[1].token), (Token::Word(_), Token::LParen)));
    let reads_known = (0..tokens.len()).filter(|at| starts_with_any(&tokens[*at..], &["FROM", "JOIN"])).any(|at| {
        let brackets = tokens[at + 1..].iter().take_while(|it| it.token == Token::LParen).count();
        qualified_name(&tokens[at + 1 + brackets..], dialect).is_some_and(|relation| is_known(&relation.name))
    });
    is_one_query && !has_any(&tokens, &EFFECTS) && (reads_known || !calls)
}
