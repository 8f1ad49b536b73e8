package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// addVersion adds the command, and the flag that says the same.
func addVersion(root *cobra.Command) {
	root.Version = describeBuild()
	root.SetVersionTemplate("gpublame {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version and the commit")
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version, and the commit that it was built from",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println("gpublame", root.Version)
			return err
		},
	})
}
