# For GitHub Actions: copy this to .github/workflows/. The runner needs a way to the server, as docs/reference/remotes.md shows.
name: infrastructure
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
permissions:
  actions: read
  contents: read
  pull-requests: write

jobs:
  review:
    if: github.event.action != 'closed'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: npx lxdcdk types
      - run: npx tsc
      - run: npx tsx --test shop.test.ts
      - id: plan
        run: npx lxdcdk diff --strict --markdown --out saved/plan.json > plan.md
      # A plan that failed has its errors in the comment.
      - if: always() && steps.plan.outcome != 'skipped'
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v4
        with: { name: plan, path: saved }

  deploy:
    if: github.event.pull_request.merged
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: gh run download "$(gh run list --workflow infrastructure --commit "$HEAD" --status success --json databaseId --jq '.[0].databaseId')" --name plan --dir saved
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.pull_request.head.sha }}
      - run: npx lxdcdk deploy --plan saved/plan.json --yes
