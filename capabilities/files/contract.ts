/** Replaces bytes `start` to `end` of what `files.read` returned. */
export interface Splice {
  start: number;
  end: number;
  bytes: Uint8Array;
}

/** Paths are absolute, or relative to the working folder. */
export interface FileOperations {
  /** `bytes` are redacted; `hash` is of the file as it is; `path` is its real one. */
  "files.read": { args: { path: string }; result: { path: string; bytes: Uint8Array; hash: string } };
  /** `replaces` is the hash of the content that must be there now; without it, the file must not exist. */
  "files.write": {
    args: { path: string; replaces?: string } & ({ bytes: Uint8Array } | { splices: Splice[] });
    result: { path: string; hash: string };
  };
}
