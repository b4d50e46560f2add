(import 'greeter.libsonnet')('Bonjour')
