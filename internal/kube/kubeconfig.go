package kube

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// WriteKubeconfig writes a kubeconfig that holds the client's context and no
// other, so that a program which is given it can reach only that cluster.
func (c *Client) WriteKubeconfig(path, namespace string) error {
	if c.kubeconfig == nil {
		return errors.New("the client was not made from a kubeconfig")
	}
	file := c.kubeconfig.DeepCopy()
	file.CurrentContext = c.Context
	file.Contexts[c.Context].Namespace = namespace
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return err
	}
	return clientcmd.WriteToFile(*file, path)
}
