// A hot loop under two callers, in the rounds of workload.h. With an argument, one round of that
// many seconds.
'use strict';
const fs = require('fs');

function spin(seed) {
  for (let i = 0; i < 200000; i++)
    seed = (seed * 31 + i) | 0;
  return seed;
}

class Engine {
  middle(seed) {
    return spin(seed) + 1;
  }
}

function outer(seconds) {
  const engine = new Engine();
  let seed = 1;
  // About that much CPU time, however busy the machine is.
  for (let left = seconds * 4000; left > 0; left--)
    seed = engine.middle(seed);
  return seed;
}

function awaitRound() {
  const line = Buffer.alloc(64);
  return parseFloat(line.toString('latin1', 0, fs.readSync(0, line)));
}

if (process.argv[2]) {
  outer(parseFloat(process.argv[2]));
} else {
  fs.writeSync(1, 'ready\n');
  for (let seconds; (seconds = awaitRound());)
    fs.writeSync(1, `seed=${outer(seconds)}\n`);
}
