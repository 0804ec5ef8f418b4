//! The SQL that reads a row binlog: as it is stored, as increments, and for a refresh.

use mvcheck_sql::ast::{BinlogOp, IncrementMode, IncrementOp, IncrementRead};

use super::{StoredBinlog, tso_at};
use crate::logs::change_log::ChangeLog;

const INSERT: u8 = BinlogOp::Insert as u8;
const UPDATE: u8 = BinlogOp::Update as u8;
const DELETE: u8 = BinlogOp::Delete as u8;

impl StoredBinlog {
    /// The committed records that are in a tablet of each of these lists.
    pub fn stored(&self, selections: &[Vec<u64>]) -> String {
        let mut sql = format!("SELECT * FROM {} WHERE c{} NOT NULL", self.heap, self.width + 1);
        for tablets in selections {
            let ids: Vec<String> = tablets.iter().map(u64::to_string).collect();
            sql += &format!(" AND c{} IN ({})", self.hidden + 1, ids.join(", "));
        }
        sql
    }

    /// Each record as its old image, its new image or both, with ids in that order.
    /// The columns are those of `@incr`, then 'O' or 'N', then the row's id.
    fn images(&self) -> String {
        let Self { heap, width, key_width, hidden, .. } = *self;
        let image = |old_new: char, absent: u8, [alone, paired]: [IncrementOp; 2]| {
            let is_old = old_new == 'O';
            let cell = |column: usize| match column.checked_sub(key_width) {
                Some(place) if is_old && self.def.before_images => width + 3 + place,
                _ => column,
            };
            let columns: String = (0..width).map(|column| format!("c{} AS c{column}, ", cell(column))).collect();
            let [op, tso, lsn, kind, row] = std::array::from_fn(|place| width + place);
            format!(
                "SELECT 2 * id + {} AS id, tag, {columns}iif(c{op} = {UPDATE}, {}, {}) AS c{op}, \
                 c{tso}, c{lsn}, '{old_new}' AS c{kind}, c{hidden} AS c{row} \
                 FROM {heap} AS record WHERE record.c{op} <> {absent}",
                u8::from(!is_old),
                paired as u8,
                alone as u8,
            )
        };
        let old = image('O', INSERT, [IncrementOp::Delete, IncrementOp::Before]);
        let new = image('N', DELETE, [IncrementOp::Append, IncrementOp::After]);
        format!("{old} UNION ALL {new}")
    }

    /// The log as a FAST refresh reads it, if it can serve one.
    pub fn records(&self) -> Option<ChangeLog> {
        self.has_old_rows.then(|| ChangeLog {
            relation: format!("({})", self.images()),
            columns: (0..self.width).collect(),
            place_of_old_new: self.width + 3,
            place_of_row_id: self.width + 4,
        })
    }

    /// The rows of `@incr` before any folding.
    pub fn increments(&self, read: &IncrementRead) -> String {
        let op = self.width;
        let tso = self.width + 1;
        let [start, end] = [(read.start, i64::MIN), (read.end, i64::MAX)]
            .map(|(moment, open)| moment.map_or(open, |moment| tso_at(moment.and_utc().timestamp_millis())));
        let window = format!("c{tso} >= {start} AND c{tso} < {end}");
        let appends = match read.mode {
            IncrementMode::AppendOnly => format!(" AND c{op} = {}", IncrementOp::Append as u8),
            _ => String::new(),
        };
        format!("SELECT * FROM ({}) WHERE {window}{appends}", self.images())
    }

    /// Each key's net change: its first increment if that is an old image, and its last if that is a new one.
    /// `key` is the key's columns under their collations.
    pub fn folded(&self, increments: &str, key: &str) -> String {
        let [op, tso, lsn, kind] = std::array::from_fn(|place| self.width + place);
        let same: Vec<String> = (0..self.width).map(|column| format!("first.c{column} IS last.c{column}")).collect();
        let existed = format!("first.c{kind} = 'O'");
        let exists = format!("last.c{kind} = 'N'");
        let side = |end: &str, shown: &str, other: &str, [alone, paired]: [IncrementOp; 2]| {
            let columns: String = (0..self.width).map(|column| format!("{end}.c{column} AS c{column}, ")).collect();
            format!(
                "SELECT {columns}iif({other}, {}, {}) AS c{op}, last.c{tso} AS c{tso}, last.c{lsn} AS c{lsn} \
                 FROM ends JOIN increments AS first ON first.id = first_id \
                 JOIN increments AS last ON last.id = last_id WHERE {shown} AND NOT ({other} AND {})",
                paired as u8,
                alone as u8,
                same.join(" AND "),
            )
        };
        format!(
            "WITH increments AS MATERIALIZED ({increments}), \
             ends AS (SELECT min(id) AS first_id, max(id) AS last_id FROM increments GROUP BY {key}) \
             {} UNION ALL {}",
            side("first", &existed, &exists, [IncrementOp::Delete, IncrementOp::Before]),
            side("last", &exists, &existed, [IncrementOp::Append, IncrementOp::After]),
        )
    }
}
