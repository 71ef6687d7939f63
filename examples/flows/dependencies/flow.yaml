name: dependencies
description: Update outdated npm dependencies on a branch, and mend what that breaks

budget: { usd: 3, seconds: 1800, bytes_written: 2000000000 }

nodes:
  outdated:
    use: code
    script: outdated.mjs
    project: read
    # Here and below, put the address that `npm config get registry` prints.
    domains: [https://registry.example]
    output:
      type: array
      items:
        type: object
        properties:
          name: { type: string, pattern: "^[@\\w./-]+$" }
          latest: { type: string, pattern: "^[\\w.+-]+$" }
        required: [name, latest]
        additionalProperties: false
    retries: 1

  update:
    use: agent
    when: ${{ nodes.outdated }}
    prompt: |
      On a new branch named update-dependencies, update these npm packages to the versions given.
      Run the tests, mend what the updates break, and commit. Leave out a package that needs a
      rewrite, and say so. Do not push.
      ${{ nodes.outdated }}
    tools: [read, grep, glob, edit, bash]
    domains: [https://registry.example]
    timeout: 1500

  # The agent's word that the tests pass is not taken for it.
  test:
    use: code
    needs: [update]
    run: npm test >&2 && echo true
    interpreter: bash
    project: read

outputs:
  packages: ${{ nodes.outdated }}
  summary: ${{ nodes.update }}
  tested: ${{ nodes.test }}
