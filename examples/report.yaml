# A program with variables and a module of its own, whose result is kept for a day.
apiVersion: sandglass.dev/v1alpha1
kind: Execution
metadata:
  name: report
spec:
  language: python
  code: |
    from money import euros

    print(customer, "owes", euros(sum(cents)))
  variables: '{"customer": "Ada", "cents": [1250, 399]}'
  additionalFiles:
    - filename: money.py
      content: |
        def euros(cents: int) -> str:
            return f"€{cents / 100:.2f}"
  keepSeconds: 86400
