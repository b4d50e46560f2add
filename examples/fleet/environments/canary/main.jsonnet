(import 'greeter.libsonnet')('Hello')
