//! Bounded answers, for a front end that cannot stream.

use super::{
    Filter,
    readers::{SWITCH, TEXT, count},
    request::{Reader, Takes, needs, request},
};
use crate::{
    History, OptionName, Result, Table, TableHandle,
    inspect::HistoryEntry,
    quarantine::{self, Page, QuarantinedExcerpt},
};

const USUAL_LIMIT: usize = 100;

const LIMIT: Reader<Option<usize>> = Reader(Takes::Count, |given| {
    given.parse(|text| text.parse().ok().filter(|limit| *limit <= 1000).map(Some).ok_or("expected 0 to 1000"))
});

request! {
    /// Asks for a page of a table's versions.
    pub struct HistoryPage {
        /// The most versions to give: 100 unless given, and up to 1000.
        pub limit: Option<usize> = LIMIT,
        /// Only changes of schema or policy, and reviews.
        pub decisions: bool = SWITCH,
        /// With decisions, leave out this many of the newest.
        pub skip: Option<usize> = count(),
    }
}

request! {
    /// Asks for a page of quarantined records.
    pub struct QuarantinePage {
        /// The most records to give: 100 unless given, and up to 1000.
        pub limit: Option<usize> = LIMIT,
        /// The id of the last record of the previous page.
        pub after: Option<String> = TEXT,
        /// Start with the latest write's records.
        pub newest_first: bool = SWITCH,
        /// Which records.
        pub filter: Filter,
    }
}

request! {
    /// What a [`QuarantineCounter`](crate::review::QuarantineCounter) is asked.
    pub struct CountQuarantine {
        /// Leave out the records of later batches.
        pub last_batch: Option<u64> = count(),
    }
}

impl TableHandle {
    /// A page of [`Self::history`].
    pub fn history_page(&self, HistoryPage { limit, decisions, skip }: HistoryPage) -> Result<Vec<HistoryEntry>> {
        let skip = skip.unwrap_or(0);
        if skip > 0 && !decisions {
            return Err(needs(OptionName::of("skip"), OptionName::of("decisions")));
        }
        let limit = Some(limit.unwrap_or(USUAL_LIMIT).saturating_add(skip));
        Ok(self.history(History { limit, decisions })?.into_iter().skip(skip).collect())
    }

    /// A page of [`Self::quarantine`], with each record cut at 32 KiB.
    pub fn quarantine_page(&self, request: QuarantinePage) -> Result<Vec<QuarantinedExcerpt>> {
        let (QuarantinePage { limit, after, newest_first, filter }, table) = (request, Table::open(self)?);
        let page = Page { after, newest_first, limit: limit.unwrap_or(USUAL_LIMIT) };
        quarantine::page(&table, &filter.resolve(&table)?, &page)
    }
}
