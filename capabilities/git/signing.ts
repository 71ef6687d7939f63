// Signatures for commits and tags, made outside the sandbox with the person's key once they have agreed.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import { setting } from "../../sandbox/git/config.ts";
import type { Mirror } from "../../sandbox/git/mirror.ts";
import { expand } from "../../sandbox/git/person.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { Call } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { isWritable, outputOf, personOf, runAsPerson } from "./run.ts";

const PROGRAMS: Record<string, string> = { openpgp: "gpg", x509: "gpgsm", ssh: "ssh-keygen" };

const signature: Action<{ repository: string; kind: string; subject: string; sha256: string }> = {
  capability: "commands",
  rules: () => [
    ask("git-sign", "Your key would vouch for it. The key stays outside the sandbox.", { standing: "git-sign" }),
  ],
  describe: ({ kind, subject }) => `Sign the git ${kind} "${subject}"`,
};

export async function sign(call: Call, mirror: Mirror, payload: Buffer): Promise<string> {
  const { host, signal } = call;
  const text = payload.toString();
  const kind = /^tree [\da-f]{40,64}\n/.test(text) ? "commit" : /^object [\da-f]{40,64}\ntype /.test(text) && "tag";
  if (!kind) throw new MwkError("denied", "Only a commit or a tag can be signed.");
  const { config } = await mirror.settings();
  const format = setting(config, "gpg.format") ?? "openpgp";
  const legacy = format === "openpgp" ? setting(config, "gpg.program") : undefined;
  const named = setting(config, `gpg.${format}.program`) ?? legacy ?? PROGRAMS[format] ?? "gpg";
  const program = named.includes("/") ? expand(personOf(host), mirror.checkout.workTree, named) : named;
  if (isWritable(host, program)) throw new MwkError("denied", `The signing program ${named} lies in the project.`);
  const key = setting(config, "user.signingkey");
  if (format === "ssh" && !key) throw new MwkError("config", "Signing with ssh needs the setting user.signingKey.");

  const subject = /\n\n(.{0,100})/.exec(text)?.[1]?.toWellFormed() ?? "";
  const facts = { repository: mirror.checkout.commonDir, kind, subject, sha256: sha256(payload) };
  await call.authorize("git.sign", signature, facts, { kind: "text", text });
  if (format !== "ssh" || !key) {
    const signer = key ?? `${setting(config, "user.name")} <${setting(config, "user.email")}>`;
    return outputOf(
      await runAsPerson(host, program, ["--status-fd=2", "-bsau", signer], { input: payload, signal }),
    ).toString();
  }
  const folder = mkdtempSync(join(host.project.state, "sign-"));
  try {
    const file = join(folder, "payload");
    const isLiteral = /^(key::|ssh-)/.test(key);
    const keyFile = isLiteral ? join(folder, "key.pub") : expand(personOf(host), mirror.checkout.workTree, key);
    if (isLiteral) writeFileSync(keyFile, key.replace("key::", ""));
    writeFileSync(file, payload);
    outputOf(await runAsPerson(host, program, ["-Y", "sign", "-n", "git", "-f", keyFile, file], { signal }));
    return readFileSync(`${file}.sig`, "utf8");
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
