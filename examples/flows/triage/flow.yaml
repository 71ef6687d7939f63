name: triage
description: Explain the latest failed GitHub Actions jobs in one report

inputs:
  owner: { type: string }
  repository: { type: string }
  runs: { type: integer, minimum: 1, maximum: 20, default: 5, description: How many failed runs to look at }

# GitHub redirects a request for a log to a signed address in its storage.
domains: [https://api.github.com, "*.blob.core.windows.net", "*.actions.githubusercontent.com"]
secrets:
  FLOW_GITHUB_TOKEN: { origin: https://api.github.com }
budget: { usd: 1, seconds: 900 }

nodes:
  failed:
    use: http
    url: https://api.github.com/repos/${{ inputs.owner }}/${{ inputs.repository }}/actions/runs?status=failure&per_page=${{ inputs.runs }}
    secret: FLOW_GITHUB_TOKEN
    retries: 2

  runs:
    use: http
    map: ${{ nodes.failed.workflow_runs }}
    url: ${{ item.jobs_url }}
    secret: FLOW_GITHUB_TOKEN
    retries: 2

  jobs:
    use: code
    script: failed-jobs.mjs
    with: { runs: "${{ nodes.runs }}" }
    deterministic: true

  logs:
    use: http
    map: ${{ nodes.jobs }}
    url: ${{ item.url }}/logs
    secret: FLOW_GITHUB_TOKEN
    format: text
    retries: 2
    # Logs expire.
    optional: true

  endings:
    use: code
    script: endings.mjs
    with: { jobs: "${{ nodes.jobs }}", logs: "${{ nodes.logs }}" }
    deterministic: true

  verdicts:
    use: model
    map: ${{ nodes.endings }}
    prompt: |
      This CI job failed. From the end of its log, say why, and what to do next.
      ${{ item }}
    output:
      type: object
      properties:
        kind: { enum: [bug, flaky, infrastructure, unknown] }
        cause: { type: string }
        next: { type: string }
      required: [kind, cause, next]
      additionalProperties: false
    retries: 1
    deterministic: true

  markdown:
    use: code
    script: report.mjs
    with: { jobs: "${{ nodes.jobs }}", verdicts: "${{ nodes.verdicts }}" }
    format: text
    deterministic: true

  save:
    use: write
    path: reports/triage.md
    content: ${{ nodes.markdown }}

outputs:
  report: ${{ nodes.save.path }}
