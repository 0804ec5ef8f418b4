//! The date and time functions.

use chrono::{Datelike, Days, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;
use mvcheck_sql::Type;

use super::{Scalar, ScalarCall};
use crate::cell::{self, Cell, out_of_range};
use crate::{Result, limits};

pub const FUNCTIONS: &[(&str, Scalar)] = &[
    ("date", |call| call.give_date(Some(call.moment(0)?.date()))),
    ("year", |call| call.give(call.moment(0)?.year(), Type::BIGINT)),
    ("quarter", |call| call.give(call.moment(0)?.month0() / 3 + 1, Type::BIGINT)),
    ("dayofyear", |call| call.give(call.moment(0)?.ordinal(), Type::BIGINT)),
    ("minute", |call| call.give(call.moment(0)?.minute(), Type::BIGINT)),
    ("datediff", |call| {
        call.give(call.moment(0)?.num_days_from_ce() - call.moment(1)?.num_days_from_ce(), Type::BIGINT)
    }),
    ("add_months", add_months),
    ("to_local", to_local),
    ("from_local", from_local),
    ("month", |call| call.give(call.moment(0)?.month(), Type::BIGINT)),
    ("day", |call| call.give(call.moment(0)?.day(), Type::BIGINT)),
    ("hour", |call| call.give(call.moment(0)?.hour(), Type::BIGINT)),
    ("weekday", |call| call.give(call.moment(0)?.weekday().num_days_from_monday(), Type::BIGINT)),
    ("last_day", last_day),
    ("date_format", date_format),
    ("date_trunc", date_trunc),
    ("add_seconds", add_seconds),
];

impl ScalarCall {
    fn moment(&self, index: usize) -> Result<NaiveDateTime> {
        cell::moment(&self.get(index, Type::Timestamp)?)
    }

    fn give_moment(&self, moment: Option<NaiveDateTime>) -> Result<Cell> {
        let moment = moment.filter(|moment| (0..=9999).contains(&moment.year())).ok_or_else(out_of_range)?;
        self.give(cell::from_moment(moment), Type::Timestamp)
    }

    fn give_date(&self, date: Option<NaiveDate>) -> Result<Cell> {
        self.give_moment(date.map(|date| date.and_time(NaiveTime::MIN)))
    }
}

fn last_day(call: &ScalarCall) -> Result<Cell> {
    let date = call.moment(0)?.date();
    call.give_date(date.with_day(date.num_days_in_month().into()))
}

fn add_seconds(call: &ScalarCall) -> Result<Cell> {
    let moment = call.moment(0)?;
    let span = TimeDelta::try_seconds(call.integer(1)?);
    call.give_moment(span.and_then(|span| moment.checked_add_signed(span)))
}

fn add_months(call: &ScalarCall) -> Result<Cell> {
    let moment = call.moment(0)?;
    let months = i64::from(moment.year()) * 12 + i64::from(moment.month0()) + call.integer(1)?;
    let first = i32::try_from(months / 12)
        .ok()
        .and_then(|year| NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1));
    let date = first.and_then(|first| first.with_day(moment.day().min(first.num_days_in_month().into())));
    call.give_moment(date.map(|date| date.and_time(moment.time())))
}

/// The zone's offset at an instant.
fn offset(call: &ScalarCall, instant: NaiveDateTime) -> Result<FixedOffset> {
    let name = call.text(0)?;
    match name.parse().ok().or(name.eq_ignore_ascii_case("utc").then_some(Tz::UTC)) {
        Some(zone) => Ok(zone.offset_from_utc_datetime(&instant).fix()),
        None => limits::cannot(format!("find the time zone '{name}'")),
    }
}

fn to_local(call: &ScalarCall) -> Result<Cell> {
    let instant = call.moment(1)?;
    call.give_moment(instant.checked_add_offset(offset(call, instant)?))
}

/// Near a change of the clocks the offset from after it counts, if the clocks really show that time under it.
fn from_local(call: &ScalarCall) -> Result<Cell> {
    let local = call.moment(1)?;
    let day = TimeDelta::days(1);
    let before = offset(call, local - day)?;
    let after = offset(call, local + day)?;
    call.give_moment(Some(local - if offset(call, local - after)? == after { after } else { before }))
}

fn date_trunc(call: &ScalarCall) -> Result<Cell> {
    let unit = call.text(0)?.to_ascii_lowercase();
    match truncated(call.moment(1)?, &unit) {
        Some(start) => call.give_moment(Some(start)),
        None => limits::cannot(format!("truncate a time to '{unit}'")),
    }
}

pub fn truncated(moment: NaiveDateTime, unit: &str) -> Option<NaiveDateTime> {
    let date = moment.date();
    let first_day = match unit {
        "year" => date.with_ordinal(1),
        "quarter" => NaiveDate::from_ymd_opt(date.year(), date.month() - date.month0() % 3, 1),
        "month" => date.with_day(1),
        "week" => date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into())),
        "day" => Some(date),
        "hour" => return date.and_hms_opt(moment.hour(), 0, 0),
        "minute" => return date.and_hms_opt(moment.hour(), moment.minute(), 0),
        _ => None,
    };
    first_day.map(NaiveDateTime::from)
}

fn date_format(call: &ScalarCall) -> Result<Cell> {
    let moment = call.moment(0)?;
    let format = call.text(1)?;
    let mut symbols = format.chars();
    let mut text = String::new();
    while let Some(symbol) = symbols.next() {
        text += &match (symbol == '%').then(|| symbols.next()).flatten() {
            Some('Y') => format!("{:04}", moment.year()),
            Some('m') => format!("{:02}", moment.month()),
            Some('d') => format!("{:02}", moment.day()),
            Some('H') => format!("{:02}", moment.hour()),
            Some('i') => format!("{:02}", moment.minute()),
            Some('s') => format!("{:02}", moment.second()),
            Some(other) if other.is_ascii_alphabetic() => return limits::cannot(format!("format a time as %{other}")),
            other => other.unwrap_or(symbol).to_string(),
        };
    }
    Ok(Cell::Text(text))
}
