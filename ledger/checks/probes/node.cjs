// Every Node process of a trial loads this first. It asks the runners that are quiet by default to name each test.
const { closeSync, openSync, writeSync } = require("fs");
const path = require("path");

// The probes in changed code write with this. Tests replace `fs`, and jest hides every global but `process` from them.
Object.defineProperty(process, "runcardAppend", {
  configurable: true,
  value(file, line) {
    const descriptor = openSync(file, "a");
    writeSync(descriptor, line);
    closeSync(descriptor);
  },
});

const script = process.argv[1] || "";
const program = path.basename(script).replace(/\.[cm]?js$/, "");
const given = (option) => process.argv.some((word) => word === option || word.startsWith(`${option}=`));

function add(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

const bails = Boolean(process.env.RUNCARD_UNTIL_A_FAILURE) && !given("--bail");

if (program === "jest") {
  const added = [...(given("--verbose") ? [] : ["--verbose"]), ...(bails ? ["--bail=1"] : [])];
  add(...added);
  // jest has read its options by then. Its tests see these arguments, and some parse them.
  setImmediate(() => added.forEach((word) => process.argv.splice(process.argv.indexOf(word), 1)));
} else if (program === "vitest") {
  add("--reporter=verbose", ...(bails ? ["--bail=1"] : []));
} else if (program === "mocha" || program === "_mocha") {
  add(...(given("--reporter") || given("-R") ? [] : ["--reporter=spec"]), ...(bails ? ["--bail"] : []));
}
