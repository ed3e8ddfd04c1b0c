# Copy this to .github/workflows/, and put in your own data, model and bar.
name: Text audit
on: pull_request
permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The name gadfly on PyPI is not this project's. Pin a commit, so that the bar keeps its meaning.
      - name: Install
        run: pip install -r requirements.txt "gadfly @ git+https://YOUR_HOST/gadfly.git@COMMIT"

      - name: Audit
        run: >-
          gadfly text audit data/reviews.csv --model my_model.py:predict
          --max-texts 300 --fail-under 0.6 --out audit

      # These run when the bar is missed too, which is when they are needed.
      - name: Post the summary
        if: ${{ !cancelled() && hashFiles('audit/summary.json') != '' }}
        run: gadfly report audit --markdown >> "$GITHUB_STEP_SUMMARY"
      # Whoever can read the repository can download it, so it goes without your texts.
      - name: Write the report
        if: ${{ !cancelled() && hashFiles('audit/summary.json') != '' }}
        run: gadfly report audit --no-texts
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && hashFiles('audit/report-no-texts.html') != '' }}
        with:
          name: audit-report
          path: audit/report-no-texts.html
