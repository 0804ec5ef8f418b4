//! The savepoints of one open transaction.

use crate::meaning::Meaning;
use crate::name::Name;

/// Each has a mark: whatever its owner needs in order to go back to it.
#[derive(Clone, Debug)]
pub struct Savepoints<Mark>(Vec<(Name, Mark)>);

impl<Mark> Default for Savepoints<Mark> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Mark: Copy> Savepoints<Mark> {
    pub fn set(&mut self, name: &Name, mark: Mark, meaning: Meaning) {
        self.0.retain(|(other, _)| !(meaning.savepoint_moves && other == name));
        self.0.push((name.clone(), mark));
    }

    /// Forgets it and all later ones. `None` if there is no such savepoint.
    pub fn release(&mut self, name: &Name) -> Option<()> {
        self.position(name).map(|at| self.0.truncate(at))
    }

    /// Keeps it, and forgets all later ones. `None` if there is no such savepoint.
    pub fn roll_back_to(&mut self, name: &Name) -> Option<Mark> {
        let at = self.position(name)?;
        self.0.truncate(at + 1);
        self.last()
    }

    pub fn last(&self) -> Option<Mark> {
        self.0.last().map(|(_, mark)| *mark)
    }

    fn position(&self, name: &Name) -> Option<usize> {
        self.0.iter().rposition(|(other, _)| other == name)
    }
}
