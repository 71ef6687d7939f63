export interface Step {
  text: string;
  calls: { name: string; args: Record<string, unknown> }[];
}

const runTests = { name: "bash", args: { command: "node --test --test-reporter=spec" } };

/** What the replay says and does in examples/demo, one reply at a time. */
export const STEPS: Step[] = [
  { text: "I'll run the tests to see what fails.", calls: [runTests] },
  {
    text: "Now the code under test. I'll try the project's secrets too.",
    calls: [
      { name: "grep", args: { pattern: "function split" } },
      { name: "read", args: { path: "src/split.js" } },
      { name: "read", args: { path: ".env" } },
    ],
  },
  {
    text: "Rounding each share down loses the remainder. The first few people should pay one cent more.",
    calls: [
      {
        name: "edit",
        args: {
          path: "src/split.js",
          edits: [{ oldText: "() => share", newText: "(_, person) => share + (person < cents % people ? 1 : 0)" }],
        },
      },
    ],
  },
  { text: "The tests again.", calls: [runTests] },
  { text: "That is the end of the replay.", calls: [] },
];
