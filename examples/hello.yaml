# kubectl apply --filename examples/hello.yaml
# kubectl wait --for=condition=Complete execution/hello
# kubectl get execution/hello --output jsonpath='{.status.stdout}'
apiVersion: sandglass.dev/v1alpha1
kind: Execution
metadata:
  name: hello
spec:
  language: python
  code: print(f"Hello, {input()}!")
  stdin: world
  timeoutSeconds: 10
