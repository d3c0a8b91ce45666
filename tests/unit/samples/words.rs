use std::collections::BTreeMap;

mod tally {
    #[inline(never)]
    pub fn weigh(word: &str) -> usize {
        word.chars().filter(|c| c.is_alphabetic()).map(|c| c as usize).sum()
    }
}

fn main() {
    let mut weights = BTreeMap::new();
    for word in std::env::args() {
        *weights.entry(word.len()).or_insert(0) += tally::weigh(&word);
    }
    println!("{:?}", weights);
}
