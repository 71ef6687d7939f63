/** Replaces bytes `start` to `end` of what `files.read` returned. */
export interface Splice {
  start: number;
  end: number;
  bytes: Uint8Array;
}

/** Paths are absolute, relative to the working folder, or start with `~/`. */
export interface FileOperations {
  /**
   * `bytes` are redacted; `hash` is of the file as it is; `path` is its real one.
   * A folder has `entries` instead of bytes; the names of folders among them end with a slash.
   */
  "files.read": {
    args: { path: string };
    result: { path: string; bytes: Uint8Array; hash: string; entries?: string[] };
  };
  /**
   * `replaces` is the hash of the content that must be there now; without it, the file must not exist.
   * Splices are in order and do not overlap. `length` is that of the bytes they were worked out from: what is
   * redacted can grow between a read and a write, which would shift them.
   */
  "files.write": {
    args: { path: string; replaces?: string; diff?: boolean } & (
      | { bytes: Uint8Array }
      | { splices: Splice[]; length?: number }
    );
    result: { path: string; hash: string; diff?: string };
  };
}
