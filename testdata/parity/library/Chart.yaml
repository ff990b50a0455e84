apiVersion: v2
name: library
version: 2.1.0
