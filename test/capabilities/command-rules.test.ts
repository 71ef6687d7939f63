// These commands are only ever read by the rules. None of them is run.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { commandRules, withinPrefixes } from "../../capabilities/command-rules.ts";
import { staysOffline } from "../../sandbox/syntax/offline.ts";
import { quote } from "../../sandbox/syntax/quote.ts";
import { readScript } from "../../sandbox/syntax/script.ts";

const root = "/home/ada/code/app";
const project = { root, cwd: root, writable: [root], userHome: "/home/ada", home: "/home/ada/.mindweave", state: "/s" };

/** By command, the first rule that objects. */
function verdicts(commands, bans = [], reach = "sandbox") {
  const ruleOf = (command) => {
    const [first] = commandRules(command, { project, mode: "auto", bans }, reach);
    return first ? `${first.decision} ${first.rule}` : "allow";
  };
  return Object.fromEntries(commands.map((command) => [command.slice(-200), ruleOf(command)]));
}

function expectAll(outcome, commands, bans?, reach?) {
  const wanted = Object.fromEntries(commands.map((command) => [command.slice(-200), outcome]));
  expect(verdicts(commands, bans, reach)).toEqual(wanted);
}

const lines = (text) => text.raw[0].trim().split(/\n\s*/);
const forbid = (kind, ...values) => values.map((value) => ({ kind, value }));

describe("catastrophic commands", () => {
  test("refuses what would destroy a disk, the system, the home folder or .git, or exhaust processes", () => {
    expectAll(
      "deny catastrophic-command",
      lines`
        rm -rf /
        rm -fr /*
        sudo -u root /bin/rm -r -f --no-preserve-root //
        rm --recursive /usr
        rm -rf ~
        rm -rf "$HOME"/
        rm -rf ~/*
        cd && rm -rf *
        cd /; rm -Rf home
        rm -rf .git
        rm -rf ./.GIT/objects
        rm -rf {build,.git}
        rm -rf .[!.]*
        cd src && rm -rf ../.git
        (cd src); rm -rf .git
        rm -rf ../app
        rm -rf "$PWD"
        target=/; rm -rf $target
        bash -lc 'timeout 5 env A=1 rm -rf ~'
        echo "$(rm -rf /)"
        mv .git /tmp/old
        find / -delete
        find ~ -type f -exec rm {} +
        chmod -R 777 /
        dd if=/dev/zero of=/dev/sda bs=1M
        cat image > /dev/nvme0n1
        mkfs.ext4 /dev/vdb1
        :(){ :|:& };:
        bomb() { bomb & bomb & }; bomb
        while true; do bash & done
        rm -rf ~ ; if then "`,
    );
  });

  test("leaves ordinary commands alone", () => {
    expectAll(
      "allow",
      lines`
        npm run format
        rm -rf build dist/* node_modules
        rm -rf *
        rm -rf ~/.cache/pip /tmp/scratch "$OUT/"
        rm -f .git/index.lock
        git clone ../x copy && rm -rf copy/.git
        cd "$(mktemp -d)" && git init && rm -rf .git
        echo 'rm -rf /'; git commit -m "guard against rm -rf ~"
        find . -name '*.pyc' -delete
        chmod -R u+w .
        mv notes.txt ~
        dd if=/dev/zero of=disk.img count=1 && mkfs.ext4 disk.img > /dev/null
        fdisk -l /dev/sda
        walk() { for d in "$1"/*; do walk "$d" | sort; done; }
        while true; do poll & sleep 5; done
        for i in 1 2 3; do work & done; wait`,
    );
  });
});

describe("forbidden commands", () => {
  const bans = forbid("command", "marker");

  test("a forbidden command is refused however it is chained or wrapped", () => {
    expectAll(
      "deny forbidden-command",
      [
        ...lines`
          marker
          ./bin/MARKER now
          true && (false || { ls | marker; }) &
          ma'r'k"er"
          \marker
          $'\x6darker'
          A=1 env -u B C=2 nice -n 5 nohup timeout -s KILL 9 marker
          sudo -u ada -- marker
          echo "$(marker)"
          cat <(marker)
          echo $((1 + $(marker)))
          if true; then for i in 1; do case x in x) marker;; esac; done; fi
          f() { marker; }
          sh -c "bash -eo pipefail -c 'A=1 marker'"
          eval 'mar''ker'
          echo marker | sh
          bash <<< marker
          ls | xargs -n 1 -I {} marker {}
          find . -exec echo {} \; -execdir marker {} +
          trap marker EXIT
          env -S 'marker now'
          npx --yes marker
          uv run marker
          git -c alias.m='!marker' m
          git rebase -x marker main
          a=mar; $a"ker"
          {marker,now}
          $(echo marker)
          echo marker > go.sh; sh go.sh
          cp bin/marker other; ./other
          python3 -c "import os; os.system('marker')"`,
        "echo `marker`",
        "echo ${unset:-$(marker)}",
        "sh <<'END'\nmarker\nEND",
        "cat <<END\n$(marker)\nEND",
        "mar\\\nker",
      ],
      bans,
    );
  });

  test("a ban holds after 1, 60 and 5,000 other commands, in deep nesting and in unparsable input", () => {
    expectAll(
      "deny forbidden-command",
      [
        ...[1, 60, 5000].flatMap((n) => [";", "&&", "|"].map((joint) => `${`true${joint}`.repeat(n)}marker ${n}`)),
        `${"$(".repeat(3000)}marker${")".repeat(3000)}`,
        `${"env ".repeat(5000)}marker`,
        `${"eval ".repeat(5000)}marker`,
        `a='${"eval $a;".repeat(100)}'; eval $a; marker`,
        'echo "unclosed; marker',
        "fi ) ; marker",
      ],
      bans,
    );
  });

  test("asks when it cannot tell what will run, and only if a command is banned", () => {
    const unclear = [
      "$(printf 'mar%s' ker)",
      "echo bWFya2Vy | base64 -d | sh",
      "./mark?r",
      "x=ls; read x; $x",
      "a ) b",
    ];
    expectAll("ask unreadable-command", unclear, bans);
    expectAll("allow", unclear);
    expectAll("ask unreadable-command", ["git $(printf pu%s sh)"], forbid("command", "git push"));
  });

  test("a ban matches programs and their words, not text", () => {
    const several = forbid("command", "rm", "git push --force", "npm publish", "tar -xf");
    expectAll(
      "allow",
      lines`
        npm run warm
        echo rm; grep -r rm .; rmdir x; command -v rm
        ls | xargs -0 grep rm
        git push origin main
        git stash push --force
        npm run publish
        "$HOME/bin/tool" "$file"
        tar -cf a.tar .`,
      several,
    );
    const spellings = ["git -C app push origin main --force", "npm --silent publish", "tar -f a.tar -vx"];
    expectAll("deny forbidden-command", spellings, several);
  });

  test("a ban survives any stack of wrappers", () => {
    const wrappers = [
      (inner) => `sh -c ${quote([inner])}`,
      (inner) => `eval ${quote([inner])}`,
      (inner) => `echo "$( ${inner} )"`,
      (inner) => `true && ( ${inner} ) | cat`,
      (inner) => `timeout 1 bash -c ${quote([inner])}`,
      (inner) => `if true; then ${inner}; fi`,
    ];
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...wrappers), { maxLength: 6 }), (stack) => {
        const wrap = (inner) => [stack.reduce((command, wrapper) => wrapper(command), inner)];
        expectAll("deny forbidden-command", wrap("marker"), bans);
        expectAll("allow", wrap("echo marker"), bans);
      }),
      { seed: 3 },
    );
  });
});

test("a command that names a forbidden path is refused", () => {
  const bans = forbid("path", "build", "data/private");
  const naming = [
    "cat data/private/a",
    "cd data; ls private",
    "echo x > build/y",
    "python run.py ./build",
    "mv data old",
  ];
  expectAll("deny forbidden-path", naming, bans);
  expectAll("allow", ["npm run build", "grep -r build src", "grep -r x --exclude-dir build .", "ls data"], bans);
});

test("a command that plainly prints a secret or git's own files is refused with the reason", () => {
  expectAll(
    "deny secret-file",
    lines`
      cat .env
      head -n 3 config/../.ENV.local | sort
      grep -i password .env
      grep -e a -e b .env
      base64 < ~/.ssh/id_rsa
      cd ~/.aws && cat credentials
      echo "$(cat tls.pem)"
      git show HEAD:.env.production`,
  );
  expectAll("deny git-file", ["cat .git/config"]);
  expect(commandRules("cat .env", { project, mode: "auto", bans: [] })[0].reason).toContain(".env holds secrets");
  expectAll(
    "allow",
    lines`
      . ./.env && npm start
      export $(grep -v '^#' .env | xargs)
      grep -rn process.env src
      rg -t js -A 3 process.env -g '!.env'
      grep -r x --exclude-dir .git --exclude=.env .
      grep .env .gitignore
      grep -q PORT .env
      jq -r .key package.json
      cat .env.example > .env
      ls -la .env .git; cat .npmrc .gitignore
      node --env-file=.env app.js`,
  );
});

test("outside a sandbox, commands that name mwk's home or its consent subcommands are refused", () => {
  const home = ["ls ~/.mindweave", "cd; tar c .mind*", "ls $MWK_HOME", `node -e 'open("/home/ada/.mindweave/x")'`];
  const consent = ["mwk approve abc", "env -i npx mwk grant shell", "node dist/mwk.cjs plugin install ."];
  expectAll("deny own-home", home, [], "host");
  expectAll("deny own-consent", consent, [], "host");
  expectAll("allow", ["ls ~ ~/* .mindweave", "mwk --version", "grep -r mwk config"], [], "host");
  expectAll("allow", [...home, ...consent]);
});

test("a command prefix covers only plain forms of that command", () => {
  const covered = (command) => withinPrefixes(command, ["ls", "git status", ""]);
  expect(
    ["ls", "ls -la 'a b' *.ts", "ls 2>&1 && git status -s | ls >/dev/null"].filter((one) => !covered(one)),
  ).toEqual([]);
  const unsafe = lines`
    ./ls
    lsof
    git stash
    ls; touch x
    ls > x
    ls >& x
    ls $(touch x)
    ls <(touch x)
    PATH=. ls
    ls &
    ls() { touch x; }; ls
    ls "unclosed`;
  expect([...unsafe, "ls `touch x`", "ls ${x:=y}", "ls\ntouch x"].filter(covered)).toEqual([]);
});

test("quoted words are read back as they were", () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab '\"\\$`*~{},;\n=é") });
  fc.assert(
    fc.property(fc.array(word), (words) => {
      const [{ args }] = readScript(quote(["run", ...words])).invocations;
      expect(args.map(({ value }) => value)).toEqual(words);
    }),
    { seed: 5 },
  );
});

test("any text gets a verdict, and an oversized command or a NUL is refused", () => {
  const pieces = [
    ..."()[]{}<>|&;$`'\"\\\n #=*~",
    "sh -c ",
    "eval ",
    "<<E",
    "rm -r ",
    "case ",
    "find ",
    "xargs ",
    "cd ",
  ];
  const bans = [...forbid("command", "rm"), ...forbid("path", "x")];
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces), size: "medium" }), (text) => {
      expect(commandRules(text, { project, mode: "auto", bans }, "host")).toBeInstanceOf(Array);
    }),
    { seed: 7, numRuns: 400 },
  );
  expectAll("deny long-command", ["x".repeat(2 ** 20 + 1)]);
  expectAll("deny malformed-command", ["r\0m"]);
});

test("only plainly local commands go without the proxy", () => {
  expect(["echo a | tee b", "git status && ls"].map(staysOffline)).toEqual([true, true]);
  expect(["echo $(curl x)", "ls | xargs curl", "git pull", "$X", "./run"].filter(staysOffline)).toEqual([]);
});
