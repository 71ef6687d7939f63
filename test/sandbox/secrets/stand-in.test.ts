import { execFileSync } from "node:child_process";
import { parse as parseEnv } from "dotenv";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { standIn } from "../../../sandbox/secrets/stand-in.ts";

const CANARY = "x8Kq2Lm9Zp4Vb7Nc3Rt6";
function shown(name, content) {
  const text = Buffer.from(standIn(`/p/${name}`, Buffer.from(content))).toString();
  expect(text).not.toContain(CANARY);
  return text;
}

const ENV = `# ${CANARY}\nPORT=8123\nDEBUG=true\nEMPTY=\nURL=postgres://me:${CANARY}@db/app\nKEY="a\n${CANARY}=\nb"\nLAST='${CANARY}'\n`;

test("an env file keeps its keys and their types, however it was saved", () => {
  const expected = {
    PORT: "3000",
    DEBUG: "false",
    EMPTY: "",
    URL: "postgres://mwk-stand-in.invalid/",
    KEY: "mwk-stand-in",
    LAST: "mwk-stand-in",
  };
  for (const saved of [ENV, `\ufeff${ENV}`, ENV.replaceAll("\n", "\r\n"), Buffer.from(`\ufeff${ENV}`, "utf16le")]) {
    expect(parseEnv(shown(".env", saved))).toEqual(expected);
  }
  expect(execFileSync("sh", ["-ec", `${shown(".env", ENV)}echo $LAST`], { encoding: "utf8" })).toBe("mwk-stand-in\n");
});

test("a key pasted into an env file without quotes does not come back as a name", () => {
  const text = shown(".env", `KEY=-----BEGIN PRIVATE KEY-----\n${CANARY}\nAbCd=\n-----END PRIVATE KEY-----\nNEXT=1\n`);
  expect(Object.keys(parseEnv(text))).toEqual(["KEY", "NEXT"]);
});

test("JSON, YAML and INI keep their structure", () => {
  const json = shown("credentials.json", JSON.stringify({ a: { key: CANARY, n: 7 }, list: [CANARY], [CANARY]: 1 }));
  expect(JSON.parse(json)).toEqual({ a: { key: "mwk-stand-in", n: 1 }, list: ["mwk-stand-in"] });
  const yaml = shown(
    "secrets.yml",
    `db:\n  key: |\n    inner: ${CANARY}\n  port: 5\nusers:\n- name: a\n  token: "${CANARY}"\n`,
  );
  expect(parseYaml(yaml)).toEqual({
    db: { key: "mwk-stand-in", port: 3000 },
    users: [{ name: "mwk-stand-in", token: "mwk-stand-in" }],
  });
  expect(shown(".aws/credentials", `[default]\nsecret = ${CANARY}\n`)).toContain("[default]\nsecret = mwk-stand-in\n");
});

test(".npmrc keeps the settings that installs need, without credentials", () => {
  const text = shown(
    ".npmrc",
    `@a:registry=https://me:${CANARY}@r.test/\n//r.test/:_authToken=${CANARY}\n_auth=abc\nsave-exact=true\n`,
  );
  expect(text.split("\n").slice(1)).toEqual(["@a:registry=https://r.test/", "save-exact=true", ""]);
});

test("keys and unknown formats show nothing of their content", () => {
  expect(shown("a.pem", `-----BEGIN EC PRIVATE KEY-----\n${CANARY}\n-----END EC PRIVATE KEY-----`)).toContain(
    "-----END EC PRIVATE KEY-----",
  );
  for (const name of [".netrc", "id_rsa", "a.p12", "credentials.json"])
    expect(shown(name, `{\0 ${CANARY}`)).toContain("mwk-stand-in");
});
