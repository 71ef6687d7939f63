import { readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";
import { writeAtomic } from "./disk.ts";

/**
 * Runs a CommonJS bundle from V8's compiled code where `cacheFolder` has it. Call `save` once the bundle has
 * done its usual work: only then does the compiled code include the functions that matter.
 */
export function loadCompiled(file: string, cacheFolder: string, require: (name: string) => unknown) {
  const cacheFile = join(cacheFolder, `${basename(file)}-${process.version}-${process.arch}`);
  const { ino, size, mtimeMs } = statSync(file);
  // V8 itself compares only the source's length.
  const stamp = Buffer.from(`${ino} ${size} ${mtimeMs}\n`);
  let cachedData: Buffer | undefined;
  try {
    const stored = readFileSync(cacheFile);
    if (stamp.equals(stored.subarray(0, stamp.length))) cachedData = Buffer.from(stored.subarray(stamp.length));
  } catch {}
  const source = `(function(module,exports,require,__filename,__dirname){${readFileSync(file, "utf8")}\n})`;
  const script = new Script(source, { filename: file, cachedData });
  const module = { exports: {} };
  script.runInThisContext()(module, module.exports, require, file, dirname(file));
  let saved = script.cachedDataRejected === false;
  return {
    exports: module.exports as unknown,
    save(): void {
      if (saved) return;
      saved = true;
      try {
        writeAtomic(cacheFile, Buffer.concat([stamp, script.createCachedData()]));
      } catch {
        // Without a cache, the next start is only slower.
      }
    },
  };
}
