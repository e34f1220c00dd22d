//! Five-field schedules, with the meaning that robfig/cron, and so Argo CD, gives them.

use std::iter::successors;

use jiff::civil::{Date, DateTime};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// The 29th of February can be eight years away.
const HORIZON_DAYS: usize = 8 * 366;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Clone, Copy, Debug, Default)]
struct Field {
    bits: u64,
    /// Written as `*` or `?`, with no step.
    is_star: bool,
}

impl Schedule {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("it needs 5 fields and has {}", fields.len()));
        };
        Ok(Self {
            minutes: Field::parse(minutes, "minute", 0, 59, &[])?,
            hours: Field::parse(hours, "hour", 0, 23, &[])?,
            days: Field::parse(days, "day of the month", 1, 31, &[])?,
            months: Field::parse(months, "month", 1, 12, &MONTHS)?,
            weekdays: Field::parse(weekdays, "day of the week", 0, 6, &WEEKDAYS)?,
        })
    }

    /// The first firing after `time`.
    pub(crate) fn next(&self, time: DateTime) -> Option<DateTime> {
        let dates = successors(Some(time.date()), |date| date.tomorrow().ok()).take(HORIZON_DAYS);
        dates.filter(|date| self.fires_on(*date)).find_map(|date| self.firings(date).find(|firing| *firing > time))
    }

    /// The last firing at or before `time`.
    pub(crate) fn latest(&self, time: DateTime) -> Option<DateTime> {
        let dates = successors(Some(time.date()), |date| date.yesterday().ok()).take(HORIZON_DAYS);
        dates.filter(|date| self.fires_on(*date)).find_map(|date| self.firings(date).rfind(|firing| *firing <= time))
    }

    /// If both kinds of day are restricted, either is enough.
    fn fires_on(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        self.months.has(date.month())
            && if self.days.is_star || self.weekdays.is_star { day && weekday } else { day || weekday }
    }

    fn firings(&self, date: Date) -> impl DoubleEndedIterator<Item = DateTime> {
        let Self { hours, minutes, .. } = *self;
        (0..24).filter(move |hour| hours.has(*hour)).flat_map(move |hour| {
            (0..60).filter(move |minute| minutes.has(*minute)).map(move |minute| date.at(hour, minute, 0, 0))
        })
    }
}

impl Field {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }

    fn parse(text: &str, what: &str, min: usize, max: usize, names: &[&str]) -> Result<Self, String> {
        let value = |word: &str| {
            let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|index| index + min);
            let value = named.or_else(|| word.parse().ok()).filter(|value| (min..=max).contains(value));
            value.ok_or_else(|| format!("{word:?} is not a valid {what} ({min} to {max})"))
        };
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
            let is_star = matches!(range, "*" | "?");
            let (first, last) = match range.split_once('-') {
                _ if is_star => (min, max),
                Some((first, last)) => (value(first)?, value(last)?),
                None if step.is_some() => (value(range)?, max),
                None => (value(range)?, value(range)?),
            };
            let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0));
            let step = step.ok_or_else(|| format!("the step of {part:?} is not a positive number"))?;
            if first > last {
                return Err(format!("the range {range:?} runs backwards"));
            }
            field.bits |= (first..=last).step_by(step).fold(0, |bits, value| bits | 1 << value);
            field.is_star |= is_star && step == 1;
        }
        if field.bits == 0 { Err(format!("{text:?} names no {what}")) } else { Ok(field) }
    }
}
