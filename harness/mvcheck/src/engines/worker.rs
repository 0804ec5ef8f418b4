//! A thread that owns something that can block for ever, so that its caller never has to.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

type Errand<State> = Box<dyn FnOnce(&mut State) + Send>;

/// Dropping it does not wait: the thread ends when its task does, at the latest when the other side is closed.
pub struct Worker<State> {
    tasks: Sender<Errand<State>>,
}

impl<State: Send + 'static> Worker<State> {
    pub fn new(mut state: State) -> Self {
        let (tasks, queue) = mpsc::channel::<Errand<State>>();
        thread::spawn(move || queue.into_iter().for_each(|task| task(&mut state)));
        Self { tasks }
    }

    /// Queues a task. Its result arrives on the channel, which closes instead if the thread has panicked.
    pub fn start<T: Send + 'static>(&self, task: impl FnOnce(&mut State) -> T + Send + 'static) -> Receiver<T> {
        let (sender, result) = mpsc::channel();
        let _ = self.tasks.send(Box::new(move |state| drop(sender.send(task(state)))));
        result
    }
}
