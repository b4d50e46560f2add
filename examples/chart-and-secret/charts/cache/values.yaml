image: redis:8.2
password: ""
