import { existsSync } from 'node:fs';
import path from 'node:path';

/** The folder of the Git repository that holds `folder`, or `folder` itself if there is none yet. */
export function repositoryOf(folder: string): string {
  for (let candidate = path.resolve(folder); ; candidate = path.dirname(candidate)) {
    if (existsSync(path.join(candidate, '.git'))) return candidate;
    if (candidate === path.dirname(candidate)) return path.resolve(folder);
  }
}

/** It has the project's name, because one repository may hold several projects. */
export function workflowFileOf(projectName: string): string {
  return `.github/workflows/test-${projectName}.yaml`;
}

/**
 * A GitHub Actions workflow that checks the project. `subfolder` is the project's path in its repository. The package
 * has no default, because Chartwright is not published, and a package of that name could be anybody's.
 */
export function workflowText(projectName: string, subfolder: string): string {
  return `name: Test ${projectName}

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    defaults:
      run:
        working-directory: ${JSON.stringify(subfolder || '.')}
    steps:
      - uses: actions/checkout@v5
        with:
          # The test needs the commit that a pull request is based on.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # Chartwright installs etcd, the API server, kubectl and helm with it.
      - uses: mamba-org/setup-micromamba@v2
      - name: Install Chartwright
        # What npm should install, such as the URL of the archive that "npm pack" makes of Chartwright.
        env:
          PACKAGE: \${{ vars.CHARTWRIGHT_PACKAGE }}
        run: npm install --global "\${PACKAGE:?set the repository variable CHARTWRIGHT_PACKAGE}"
      - run: chartwright generate --check
      - run: chartwright validate
      - name: Install the samples, and upgrade them from the base of a pull request
        env:
          BASE: \${{ github.event.pull_request.base.sha }}
        run: chartwright test \${BASE:+--from "$BASE"}
`;
}
