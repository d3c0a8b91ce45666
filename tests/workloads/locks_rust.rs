//! A thread for each of the standard library's ways to wait, named after it. They stay blocked
//! until the first round, which ends all their waits.
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::{io, process, thread};

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn start(name: &str, wait: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    let body = || {
        wait();
        loop {
            thread::park();
        }
    };
    thread::Builder::new().name(name.into()).spawn(body).unwrap()
}

fn main() {
    let (mutex, guard) = (leak(Mutex::new(())), leak(Mutex::new(())));
    let (read_locked, write_locked) = (leak(RwLock::new(())), leak(RwLock::new(())));
    let (condvar, barrier) = (leak(Condvar::new()), leak(Barrier::new(2)));
    let (sender, receiver) = mpsc::channel::<()>();
    let held = (mutex.lock(), read_locked.read(), write_locked.write());

    // Its futex counts the notifications, so it now holds what a contended mutex does.
    condvar.notify_all();
    condvar.notify_all();
    start("mutex", || drop(mutex.lock()));
    start("rwlock-reader", || drop(write_locked.read()));
    start("rwlock-writer", || drop(read_locked.write()));
    start("condition", || drop(condvar.wait(guard.lock().unwrap())));
    start("barrier", || (0..3).for_each(|_| drop(barrier.wait())));
    start("channel", move || receiver.recv().unwrap());
    let parked = start("parked", thread::park);
    let (may_end, end) = mpsc::channel::<()>();
    let joined = thread::spawn(move || end.recv().unwrap());
    start("join", || joined.join().unwrap());
    barrier.wait();
    barrier.wait();

    println!("ready");
    let mut rounds = io::stdin().lines();
    rounds.next();
    drop(held);
    condvar.notify_all();
    barrier.wait();
    sender.send(()).unwrap();
    may_end.send(()).unwrap();
    parked.thread().unpark();
    println!("pid={}", process::id());
    rounds.next();
}
