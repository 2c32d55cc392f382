steps: 5_000_000  # as in Young and Tian 2019
