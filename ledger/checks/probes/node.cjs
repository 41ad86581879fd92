// Every Node process of a trial loads this first. It asks the runners that are quiet by default to name each test.
const path = require("path");

const script = process.argv[1] || "";
const program = path.basename(script).replace(/\.[cm]?js$/, "");
const given = (option) => process.argv.some((word) => word === option || word.startsWith(`${option}=`));

function add(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

if (program === "jest" && !given("--verbose")) {
  add("--verbose");
  // jest has read its options by then. Its tests see these arguments, and some parse them.
  setImmediate(() => process.argv.splice(process.argv.indexOf("--verbose"), 1));
} else if (program === "vitest") {
  add("--reporter=verbose");
} else if ((program === "mocha" || program === "_mocha") && !given("--reporter") && !given("-R")) {
  add("--reporter=spec");
}
