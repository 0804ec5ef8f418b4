//! Text is read as ClickHouse's SQL, by the guard of a user's server. No text hides a statement that follows it.

use mvcheck::engines::clickhouse_guard::{ServerInventory, check as check_statement, statements};

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let server = ServerInventory { databases: ["shop".into()].into(), table_functions: ["url".into()].into() };
    let is_allowed = |text: &str| {
        statements(text).is_some_and(|all| all.iter().all(|it| check_statement(it, "own_", &server).is_ok()))
    };
    let was_allowed = is_allowed(text);
    assert!(!was_allowed || !is_allowed(&format!("{text}\n; DROP TABLE shop.orders")));
    was_allowed
}
