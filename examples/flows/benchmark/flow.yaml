name: benchmark
description: Compare two models on small programming tasks, judged by running their code

inputs:
  cases:
    type: array
    default:
      - task: Turn a title into a lower-case slug of ASCII letters and digits joined by single dashes. Drop accents.
        checks: [["Héllo,  World!", hello-world], ["--a_b--", a-b], ["", ""]]
      - task: Turn a duration such as "1h30m" or "45s" into seconds. Return null for anything else.
        checks: [[1h30m, 5400], [45s, 45], [2h5s, 7205], [soon, null], ["", null]]
      - task: Sort a list of semantic versions from oldest to newest, pre-releases included.
        checks:
          - [[1.10.0, 1.2.0, 1.2.0-rc.10, 1.2.0-rc.2], [1.2.0-rc.2, 1.2.0-rc.10, 1.2.0, 1.10.0]]

budget: { usd: 1, seconds: 600 }

nodes:
  small: &solve
    use: model
    model: anthropic/claude-haiku-4-5
    map: ${{ inputs.cases }}
    system: Write a JavaScript module whose default export is a function of one argument. Import nothing.
    prompt: ${{ item.task }}
    output:
      type: object
      properties: { source: { type: string } }
      required: [source]
    # A case with no usable answer counts as failed.
    optional: true

  large:
    <<: *solve
    model: anthropic/claude-sonnet-5

  # The models' code runs here, in a sandbox with no project and no network.
  small-passed: &judge
    use: code
    script: judge.mjs
    with: { cases: "${{ inputs.cases }}", answers: "${{ nodes.small }}" }
    output: { type: array, items: { type: boolean } }

  large-passed:
    <<: *judge
    with: { cases: "${{ inputs.cases }}", answers: "${{ nodes.large }}" }

benchmark:
  haiku: { measure: [small], passed: "${{ nodes.small-passed }}" }
  sonnet: { measure: [large], passed: "${{ nodes.large-passed }}" }
