// A stand-in that was committed would replace the person's secret file at their next checkout.
import { absentFrom, storesOf } from "./objects.ts";
import type { Pass } from "./pass.ts";
import { isObjectId, joinLines } from "./refs.ts";
import { onRealObjects } from "./transfer.ts";

/** The covered path whose stand-in one of the new commits behind `tip` holds, if there is one. */
export async function committedStandIn(pass: Pass, tip: string): Promise<string | undefined> {
  const masks = pass.trees.flatMap((tree) => Object.entries(tree.masks));
  const had = [...new Set(pass.real.values.values())].filter(isObjectId);
  const absent = absentFrom(storesOf(pass.real.folder.path), [...masks.flatMap(([, ids]) => ids), ...had]);
  const suspects = masks.filter(([, ids]) => ids.some((id) => !absent.has(id)));
  if (!suspects.length) return undefined;
  const changes = await pass.git(
    ["--literal-pathspecs", "log", "--stdin", "--format=", "--raw", "--no-abbrev", "-z", "-m"].concat(
      ["--full-history", "--no-renames", "--"],
      suspects.map(([path]) => path),
    ),
    { ...onRealObjects(pass), input: joinLines([tip, ...had.filter((id) => !absent.has(id)).map((id) => `^${id}`)]) },
  );
  const holds = (path: string, id: string) =>
    ["A", "M", "T"].some((how) => changes.includes(`${id} ${how}\0${path}\0`));
  return suspects.find(([path, ids]) => ids.some((id) => holds(path, id)))?.[0];
}
