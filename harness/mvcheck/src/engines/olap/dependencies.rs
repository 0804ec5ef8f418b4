//! StarRocks's dependency map covers the whole server, and a scenario is judged on its own database.

use mvcheck_sql::{Row, Value};
use serde_json::{Map, Value as Json};

use super::connection::{OlapContext, SqlConnection};
use crate::engines::remote::ClientError;

/// Takes the views of other databases out of the map. A view that no database has is a leak, and stays.
pub fn hide_other_databases(
    rows: &mut [Row],
    connection: &mut impl SqlConnection,
    context: &OlapContext,
) -> Result<(), ClientError> {
    let Some(cell) = rows.first_mut().and_then(|row| row.first_mut()) else { return Ok(()) };
    let map = cell.as_text().and_then(|text| serde_json::from_str::<Map<String, Json>>(text).ok());
    let Some(mut map) = map.filter(|map| !map.is_empty()) else { return Ok(()) };
    let database = context.dialect.print(&Value::text(&context.database));
    let others = connection.query(&format!(
        "SELECT MATERIALIZED_VIEW_ID FROM information_schema.materialized_views WHERE TABLE_SCHEMA <> {database}"
    ))?;
    let others: Vec<String> =
        others.iter().flatten().map(|id| id.as_text().map_or_else(|| id.to_string(), String::from)).collect();
    let is_other = |view: &Json| others.contains(&view["id"].to_string());
    if map.values().filter_map(Json::as_array).flatten().any(is_other) {
        map.retain(|_, views| match views.as_array_mut() {
            Some(views) if !views.is_empty() => {
                views.retain(|view| !is_other(view));
                !views.is_empty()
            }
            _ => true,
        });
        *cell = Value::text(Json::Object(map).to_string());
    }
    Ok(())
}
