import "./setup.mjs";

// npm runs a script in the package's folder, but the person means the one that they are in.
process.chdir(process.env.INIT_CWD || ".");
import("../dist/mwk.cjs");
