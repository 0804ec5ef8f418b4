//! Functions of dates and times.

use chrono::{Datelike, Days, LocalResult, Months, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;
use mvcheck_sql::ast::{Function, Interval, TimeUnit};
use mvcheck_sql::{Type, Value};

use crate::halt::{Modelled, unmodelled};

/// A month later, the 31st is the month's last day.
pub(super) fn shifted(start: NaiveDateTime, interval: Interval) -> Option<NaiveDateTime> {
    match interval.months() {
        Some(months @ 0..) => start.checked_add_months(Months::new(months.unsigned_abs())),
        Some(months) => start.checked_sub_months(Months::new(months.unsigned_abs())),
        None => start.checked_add_signed(TimeDelta::seconds(interval.seconds())),
    }
}

/// `moment AT TIME ZONE zone`, whose type is `ty`.
pub(super) fn at_time_zone(moment: NaiveDateTime, zone: &str, ty: Type) -> Modelled<Value> {
    // To PostgreSQL a name such as CET is a fixed offset, and not the zone of that name.
    let named =
        if zone.eq_ignore_ascii_case("utc") { Some(Tz::UTC) } else { zone.parse().ok().filter(|_| zone.contains('/')) };
    let Some(zone) = named.filter(|_| (1970..2099).contains(&moment.year())) else {
        return unmodelled(format!("the time zone {zone} in {}", moment.year()));
    };
    Ok(Value::Timestamp(match zone.from_local_datetime(&moment) {
        _ if ty != Type::Instant => zone.from_utc_datetime(&moment).naive_local(),
        // A time that the clocks show twice is the second, and one that they skip has the offset from before.
        LocalResult::Single(instant) | LocalResult::Ambiguous(_, instant) => instant.naive_utc(),
        LocalResult::None => moment - zone.offset_from_utc_datetime(&(moment - Days::new(1))).fix(),
    }))
}

pub(super) fn temporal(function: Function, moment: Option<NaiveDateTime>, text: Option<&str>) -> Modelled<Value> {
    use Function as F;
    let value = moment.and_then(|moment| {
        let date = moment.date();
        let midnight = |date: NaiveDate| Value::Timestamp(date.into());
        Some(match function {
            F::Date => Value::Date(date),
            F::Year => Value::Int(date.year().into()),
            F::Quarter => Value::Int(date.quarter().into()),
            F::DayOfYear => Value::Int(date.ordinal().into()),
            F::Minute => Value::Int(moment.minute().into()),
            F::Month => Value::Int(date.month().into()),
            F::Day => Value::Int(date.day().into()),
            F::Hour => Value::Int(moment.hour().into()),
            F::Weekday => Value::Int(date.weekday().num_days_from_monday().into()),
            F::LastDay => Value::Date(date.with_day(1)?.checked_add_months(Months::new(1))?.pred_opt()?),
            F::DateFormat => Value::text(formatted(moment, text?)?),
            F::DateTrunc => match text?.to_ascii_lowercase().as_str() {
                "year" => midnight(date.with_ordinal(1)?),
                "quarter" => midnight(date.with_day(1)?.with_month0(date.month0() / 3 * 3)?),
                "minute" => Value::Timestamp(date.and_hms_opt(moment.hour(), moment.minute(), 0)?),
                "month" => midnight(date.with_day(1)?),
                "week" => midnight(date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into()))?),
                "day" => midnight(date),
                "hour" => Value::Timestamp(date.and_hms_opt(moment.hour(), 0, 0)?),
                _ => return None,
            },
            _ => return None,
        })
    });
    value.map_or_else(|| unmodelled(format!("{function} of these arguments")), Ok)
}

/// `date_bin`, or with no origin `time_bucket`.
pub(super) fn binned(width: &str, moment: NaiveDateTime, origin: Option<NaiveDateTime>) -> Modelled<NaiveDateTime> {
    let in_2000 = |day| NaiveDate::from_ymd_opt(2000, 1, day).map(NaiveDateTime::from);
    let start = Interval::parse(width).filter(|width| width.count > 0).and_then(|width| match width.months() {
        Some(months) if origin.is_none() => {
            let since = (moment.year() - 2000) * 12 + moment.month0() as i32;
            shifted(in_2000(1)?, Interval { count: since - since.rem_euclid(months), unit: TimeUnit::Month })
        }
        Some(_) => None,
        None => {
            let since = (moment - origin.or(in_2000(3))?).num_microseconds()?;
            let into_bin = since.rem_euclid(width.seconds().checked_mul(1_000_000)?);
            moment.checked_sub_signed(TimeDelta::microseconds(into_bin))
        }
    });
    start.map_or_else(|| unmodelled(format!("buckets of '{width}'")), Ok)
}

/// The start of the hour, day, week, month or year that the moment is in.
pub(crate) fn bucket_of(moment: NaiveDateTime, unit: &str) -> Option<NaiveDateTime> {
    super::order::moment(&temporal(Function::DateTrunc, Some(moment), Some(unit)).ok()?)
}

fn formatted(moment: NaiveDateTime, format: &str) -> Option<String> {
    let mut parts = format.split('%');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (number, width) = match part.chars().next()? {
            'Y' => (moment.year().try_into().ok()?, 4),
            'm' => (moment.month(), 2),
            'd' => (moment.day(), 2),
            'H' => (moment.hour(), 2),
            'i' => (moment.minute(), 2),
            's' => (moment.second(), 2),
            _ => return None,
        };
        text += &format!("{number:0width$}{}", &part[1..]);
    }
    Some(text)
}
