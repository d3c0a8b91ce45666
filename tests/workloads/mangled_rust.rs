//! Spins in a Rust function whose symbol is mangled. workload.h describes the rounds.

extern "C" {
    /// The process's CPU time, in microseconds.
    fn clock() -> i64;
}

mod geometry {
    #[inline(never)]
    pub fn refine(deadline_us: i64) -> u64 {
        let mut steps = 0;
        while unsafe { crate::clock() } < deadline_us {
            steps += 1;
        }
        steps
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let seconds: f64 = line.unwrap().parse().unwrap();
        let deadline_us = unsafe { clock() } + (seconds * 1e6) as i64;
        println!("steps={}", geometry::refine(deadline_us));
    }
}
