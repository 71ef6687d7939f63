export interface LibraryOperations {
  /**
   * Every `skills/NAME/SKILL.md` or `commands/NAME.md`, or one other `file` of the skill `name`: the project's, then
   * those in mwk's home folder, which no file tool can reach. `problem` says why one could not be read.
   */
  "library.read": {
    args: { kind: "skills" | "commands"; name?: string; file?: string };
    result: { name: string; path: string; text: string; problem?: string }[];
  };
}
