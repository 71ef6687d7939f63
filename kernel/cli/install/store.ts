import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { withLock, writeAtomic } from "../../../sandbox/disk.ts";
import { type Installed, indexFile, pinnedFolder, readIndex } from "../../install/index.ts";
import { type Pin, pinFile, pinText } from "../../install/pins.ts";
import type { Files } from "./files.ts";

/** The index is written last, so a crash leaves the earlier version in place. */
export function save(
  home: string,
  plugin: Installed,
  files: Files,
  pin: Pin,
  check: (others: Installed[]) => void,
): void {
  const { name } = plugin.manifest;
  const folder = pinnedFolder(home, name, plugin.hash);
  const staging = `${folder}.${process.pid}.tmp`;
  try {
    for (const [path, content] of files) {
      mkdirSync(dirname(join(staging, path)), { recursive: true, mode: 0o700 });
      writeFileSync(join(staging, path), content, { mode: 0o600, flag: "wx" });
    }
    withLock(indexFile(home), () => {
      const index = readIndex(home);
      const others = index.filter(({ manifest }) => manifest.name !== name);
      check(others);
      rmSync(folder, { recursive: true, force: true });
      renameSync(staging, folder);
      writeAtomic(pinFile(folder), pinText(pin));
      writeIndex(home, [...others, plugin]);
      for (const old of index) {
        if (old.manifest.name !== name || old.hash === plugin.hash) continue;
        const replaced = pinnedFolder(home, name, old.hash);
        for (const path of [pinFile(replaced), replaced]) rmSync(path, { recursive: true, force: true });
      }
    });
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

export function discard(home: string, { manifest: { name }, hash }: Installed): void {
  withLock(indexFile(home), () => {
    writeIndex(
      home,
      readIndex(home).filter(({ manifest }) => manifest.name !== name),
    );
    rmSync(dirname(pinnedFolder(home, name, hash)), { recursive: true, force: true });
  });
}

function writeIndex(home: string, plugins: Installed[]): void {
  plugins.sort((a, b) => (a.manifest.name < b.manifest.name ? -1 : 1));
  writeAtomic(indexFile(home), JSON.stringify({ format: 1, plugins }));
}
